package mall_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/test/fixture"
)

// process is a replica that runs as the real program.
type process struct {
	*replica
	*fixture.Process
	adminPort *visitor
}

func (s *site) launch(program string, args ...string) *process {
	t := GinkgoTB()
	public, admin := fixture.Loopback(fixture.FreePort(t)), fixture.Loopback(fixture.FreePort(t))
	command := exec.Command(program, append(args, "--redis", s.redis.URL(), "--policy", s.policy, "--listen", public, "--admin-listen", admin)...)
	command.Env = append(os.Environ(), "MALL_DATABASE_URL="+s.options.Database, "MALL_ADMIN_TOKEN="+adminToken+"\n")
	p := &process{Process: fixture.Start(t, command), adminPort: &visitor{url: "http://" + admin}}
	p.replica = &replica{visitor: &visitor{url: "http://" + public}, metrics: prometheus.GathererFunc(p.scrape)}
	return p
}

func (p *process) ready() *process {
	p.Await("the mall to be ready", func() error {
		response, err := httpClient.Get(p.adminPort.url + "/readyz")
		if err == nil {
			defer response.Body.Close()
			Expect(response).To(HaveHTTPStatus(200))
		}
		return err
	})
	return p
}

func (p *process) scrape() (families []*dto.MetricFamily, err error) {
	decoder := expfmt.NewDecoder(strings.NewReader(p.adminPort.get("/metrics").Body), expfmt.NewFormat(expfmt.TypeTextPlain))
	for {
		family := &dto.MetricFamily{}
		if err := decoder.Decode(family); errors.Is(err, io.EOF) {
			return families, nil
		} else if err != nil {
			return nil, err
		}
		families = append(families, family)
	}
}

// ask sends reads of products down one new connection, and returns a function that counts their statuses.
func (p *process) ask(ids ...int64) func() map[int]int {
	conn := must(net.Dial("tcp", strings.TrimPrefix(p.url, "http://")))
	var requests []byte
	for _, id := range ids {
		requests = fmt.Appendf(requests, "GET /api/products/%d HTTP/1.1\r\nHost: mall\r\n\r\n", id)
	}
	must(conn.Write(requests))
	return func() map[int]int {
		defer conn.Close()
		counts, responses := map[int]int{}, bufio.NewReader(conn)
		for range ids {
			response, err := http.ReadResponse(responses, nil)
			fixture.Check(GinkgoTB(), err)
			response.Body.Close()
			counts[response.StatusCode]++
		}
		return counts
	}
}

var _ = Describe("The mall program", Ordered, ContinueOnFailure, func() {
	var program string
	BeforeAll(func() { program = fixture.Build(GinkgoTB(), "mall") })

	Context("as three processes on PostgreSQL", func() {
		const products = 100_000 // The Bloom filter is full.
		var s *site
		var malls []*process
		BeforeAll(func() {
			s = newSite(newPostgres())
			s.setPolicy(`prefixes: [{prefix: "product:", cache: {loadLease: 30s}}]`)    // No stall ends a lease.
			malls = []*process{s.launch(program), s.launch(program), s.launch(program)} // They migrate the database together.
			for _, p := range malls {
				p.ready()
			}
			s.importProducts(products, 100)
			for _, p := range malls {
				Eventually(p.get).WithArguments("/api/products/%d", products).Should(hasStatus(200))
				p.awaitRedis()
			}
		})
		metric := func(name, label string) int {
			return malls[0].metric(name, label) + malls[1].metric(name, label) + malls[2].metric(name, label)
		}
		queries := func(name string) int { return metric("mall_database_queries_total", name) }

		It("makes one query for 1,000 cold reads that come together", func() {
			leased := func() int { return leasedQueries(malls[0].replica, malls[1].replica, malls[2].replica) }
			missed := []int{malls[0].misses(), malls[1].misses(), malls[2].misses()}
			before, sent, resume := leased(), queries("product"), s.stallProducts()
			var reads []func() map[int]int
			for i := range 1000 {
				reads = append(reads, malls[i%3].ask(1001))
			}
			for i, p := range malls {
				Eventually(p.misses).Should(BeNumerically(">", missed[i]))
			}
			Eventually(queries).WithArguments("product").Should(BeNumerically(">", sent))
			Consistently(leased).Should(BeNumerically("<=", before+1))
			resume()
			for _, read := range reads {
				Expect(read()).To(Equal(map[int]int{200: 1}))
			}
			Expect(leased()).To(BeNumerically("<=", before+1))
		})

		It("lets no more of 100,000 absent ids reach the database than the Bloom rate", func() {
			const clients, each = 10, 500
			const total = 20 * clients * each
			random := rand.New(rand.NewPCG(1, 1))
			absent, maybe, loaded := metric("bloom_checks_total", "absent"), metric("bloom_checks_total", "maybe"), metric("cache_reads_total", "database")
			for range total / (clients * each) {
				ids := make([]int64, clients*each)
				for i := range ids {
					ids[i] = products + 1 + random.Int64N(1e15)
				}
				Expect(together(clients, func(i int) map[int]int {
					return malls[i%3].ask(ids[i*each : (i+1)*each]...)()
				})).To(HaveEach(Equal(map[int]int{404: each})))
			}
			absent, maybe = metric("bloom_checks_total", "absent")-absent, metric("bloom_checks_total", "maybe")-maybe
			loaded = metric("cache_reads_total", "database") - loaded
			AddReportEntry("absent ids that reached the database", loaded)
			// After a stall, ids rightly pass the filter unjudged for a while. The rate is that of the others.
			Expect(absent + maybe).To(BeNumerically(">", total/2))
			Expect(maybe).To(And(BeNumerically(">", 0), BeNumerically("<=", (absent+maybe)/100)))
			Expect(loaded).To(Equal(total - absent))
		})

		It("sells exactly 100 units to 2,000 buyers", func() {
			answers := together(2000, func(i int) answer { return malls[i%3].order(2, 1) })
			Expect(tally(answers)).To(Equal(map[int]int{201: 100, 409: 1900}))
			Expect(orderIDs(answers)).To(HaveLen(100))
			var units int
			Expect(s.sql().QueryRow("SELECT SUM(qty) FROM orders WHERE product_id = 2").Scan(&units)).To(Succeed())
			Expect(units).To(Equal(100))
			Expect(malls[0].stock(2)).To(BeZero())
			Expect(malls[0].awaitRedis().order(2, 1)).To(hasStatus(409))
			Eventually(s.value).WithArguments("stock:2").Should(Equal("0"))
		})

		It("reports the policy in force, and keeps it when the file turns bad", func() {
			s.setPolicy("rateLimits: [{name: all, requests: 1000, per: 1m}]")
			hash := must(manifest.Load(s.policy)).Spec.WorkloadHash()
			Eventually(malls[0].adminPort.body("/policy")).Should(MatchJSON(`{"hash": "` + hash + `"}`))
			s.setPolicy("rateLimits: [{name: all, requests: -1, per: 1m}]")
			Eventually(malls[0].adminPort.body("/policy")).Should(And(ContainSubstring(hash), ContainSubstring("requests")))
			Expect(malls[0].get("/api/products/1").Header.Get("RateLimit-Policy")).To(ContainSubstring("q=1000"))
			Expect(malls[0].get("/metrics")).To(hasStatus(404))
		})

		It("strands no stock when one is killed in mid-order, and finishes its orders on SIGTERM", func() {
			malls[1].setStock(3, 10)
			malls[0].buy(3, 1)
			malls[1].buy(3, 1)
			placing, resume := queries("place"), s.stallWrites()
			doomed := meanwhile(func() error {
				_, err := httpClient.Post(malls[0].url+"/api/orders", "", strings.NewReader(`{"productId": 3, "qty": 5}`)) //nolint:bodyclose // It gets none.
				return err
			})
			drained := meanwhile(func() answer { return malls[1].order(3, 3) })
			Eventually(queries).WithArguments("place").Should(Equal(placing + 2))
			malls[0].Kill()
			malls[1].Signal(syscall.SIGTERM)
			Expect(doomed()).To(HaveOccurred())
			time.Sleep(100 * time.Millisecond)
			resume()
			Expect(drained()).To(hasStatus(201))
			Expect(malls[1].Wait()).To(BeZero())
			Expect(malls[2].buy(3, 5).StockLeft).To(BeZero())
		})
	})

	logins(func() string { return program })

	It("starts and sells while Redis is down, and joins the Cluster that it turns out to be", func() {
		s, cluster := newSite(sqliteFile()), fixture.StartCluster(GinkgoTB())
		proxy := fixture.StartProxy(GinkgoTB(), cluster.Masters[0].Addr)
		proxy.Cut()
		s.redis.Addr = proxy.Addr
		p := s.launch(program).ready()
		id := p.create(2)
		p.buy(id, 1)
		proxy.Heal()
		Eventually(func() int { return strings.Count(p.Output(), "The mall is open") }).Should(Equal(2))
		p.awaitRedis()
		Expect(cluster.Client.Get(ctx, fmt.Sprint("stock:", id)).Result()).To(Equal("1"))
	})

	It("reaches a Cluster's node at the address that --map-address gives", func() {
		s, announced := newSite(sqliteFile()), fixture.FreePort(GinkgoTB())
		s.redis = fixture.StartCluster(GinkgoTB(), fixture.RedisConfig{}).Masters[0]
		Expect(s.redis.Client.ConfigSet(ctx, "cluster-announce-port", fmt.Sprint(announced)).Err()).To(Succeed())
		Eventually(func() string { return s.redis.Client.ClusterNodes(ctx).Val() }).Should(ContainSubstring(fmt.Sprint(":", announced, "@")))
		p := s.launch(program, "--map-address", fixture.Loopback(announced)+"="+s.redis.Addr).ready()
		p.awaitRedis()
		id := p.create(2)
		p.buy(id, 1)
		Eventually(s.value).WithArguments("stock:%d", id).Should(Equal("1"))
	})

	DescribeTable("shows no password from a command line that it cannot read", func(args ...string) {
		p := fixture.Start(GinkgoTB(), exec.Command(program, args...))
		Expect(p.Wait()).To(Equal(2))
		Expect(p.Output()).To(And(ContainSubstring("-database"), Not(ContainSubstring("hunter2"))))
	},
		Entry("with a flag and its value in one argument", "--database postgres://u:hunter2@127.0.0.1/x"),
		Entry("with three dashes", "---database=host=db password=hunter2"),
		Entry("with a URL for a duration", "--pay-within", "postgres://u:hunter2@127.0.0.1/x"),
	)

	DescribeTable("refuses to start, names the cause and shows no password", func(cause string, args ...string) {
		server := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})
		p := fixture.Start(GinkgoTB(), exec.Command(program, append([]string{"--redis", server.URL(), "--database", sqliteFile()}, args...)...))
		Expect(p.Wait()).To(Equal(1))
		Expect(p.Output()).To(And(ContainSubstring(cause), Not(ContainSubstring("hunter2"))))
	},
		Entry("without a Redis", "--redis", "--redis", ""),
		Entry("with a bad database URL", "database URL is not valid", "--database", "postgres://mall:hunter2%zz@127.0.0.1/mall"),
		Entry("with another kind of database", "database URL is not valid", "--database", "mysql://mall:hunter2@127.0.0.1/mall"),
		Entry("with a mistyped database URL", "database URL is not valid", "--database", "postgres:/mall:hunter2@127.0.0.1/mall"),
		Entry("with a database URL that has no scheme", "database URL is not valid", "--database", "u:hunter2@127.0.0.1:5432/x"),
		Entry("with a database URL that has no scheme or name", "database URL is not valid", "--database", "u:hunter2@127.0.0.1:5432"),
		Entry("with a database URL as the policy", "--policy", "--policy", "postgres://u:hunter2@127.0.0.1/x"),
		Entry("with a database URL as the address", "--listen", "--listen", "--database=postgres://u:hunter2@127.0.0.1/x"),
		Entry("with a Redis URL as a certificate", "--cacert", "--cacert", "rediss://hunter2@127.0.0.1"),
		Entry("with a database URL as the Redis", "Redis URL", "--redis", "u:hunter2@127.0.0.1:5432/x"),
		Entry("with several databases that are not there", "PostgreSQL at 127.0.0.1:1 or 127.0.0.1:2,", "--database", "postgres://u:hunter2@127.0.0.1:1,127.0.0.1:2/x"),
		Entry("with a database that is not there", "PostgreSQL at 127.0.0.1:1, from --database", "--database", "postgres://u:hunter2@127.0.0.1:1/x"),
		Entry("with a database file in no folder", "/no/such/mall.db", "--database", "/no/such/mall.db"),
		Entry("with a missing policy", "/no/such/guard.yaml", "--policy", "/no/such/guard.yaml"),
		Entry("with a bad address", "--listen", "--listen", "8080"),
	)
})
