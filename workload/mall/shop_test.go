package mall_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/mall/sales"
	"cacheguard.dev/cacheguard/workload/mall/session"
	"cacheguard.dev/cacheguard/workload/mall/store"
	"cacheguard.dev/cacheguard/workload/mall/traffic"
)

var _ = DescribeTable("Every part of the shop works, also after its scripts are flushed and after a failover", func(name string) {
	d, s := fixture.StartDeployment(GinkgoTB(), name), newSite(sqliteFile())
	target := at(d.Servers[0].Addr)
	target.Cluster = name == "cluster"
	if d.Sentinel != nil {
		target = at(d.Sentinel.Sentinel.Addr)
		target.MasterName = fixture.MasterName
	}
	shop := s.startOn(target).awaitRedis()
	tour := func(sold int) {
		id, buyer := shop.create(10), shop.withSession()
		shop.setPrice(id, 250)
		Expect(shop.price(id)).To(BeEquivalentTo(250))
		d.FlushScripts()
		Expect(buyer.call("PUT", `{"qty": 2}`, "/api/session/cart/%d", id)).To(hasStatus(200))
		Expect(buyer.call("POST", "", "/api/orders/%d/pay", buyer.buy(id, sold).ID)).To(hasStatus(200))
		Expect(buyer.call("POST", "", "/api/orders/%d/cancel", buyer.buy(id, 1).ID)).To(hasStatus(200))
		Expect(d.Client.Get(ctx, fmt.Sprint("stock:", id)).Int()).To(Equal(10 - sold))
		Expect(d.Client.Exists(ctx, "order:id").Result()).To(BeEquivalentTo(1))
		Eventually(shop.body("/api/sales/latest")).Should(ContainSubstring(`"productId":%d`, id))
		Eventually(shop.body("/api/products/%d/rank", id)).Should(MatchJSON(fmt.Sprintf(`{"rank": 1, "productId": %d, "units": %d}`, id, sold)))
		Eventually(func() string { shop.price(id); return shop.get("/api/visitors").Body }).Should(MatchJSON(`{"today": 1, "sevenDays": 1}`))
		Expect(buyer.call("DELETE", "", "/api/session")).To(hasStatus(204))
	}
	tour(1)
	if d.Sentinel != nil {
		d.Failover()
		d.Servers = []*fixture.Redis{d.Sentinel.Master}
		// The second relay from now starts on the new master, and has replayed to it when the third starts.
		Eventually(shop.queries).WithArguments("outbox").Should(BeNumerically(">=", shop.queries("outbox")+3))
		shop.awaitRedis()
		tour(2)
	}
}, Entry(nil, "redis-6"), Entry(nil, "valkey"), Entry(nil, "sentinel"), Entry(nil, "cluster"))

var _ = Describe("A session", func() {
	var s *site
	BeforeEach(func() { s = newSite(newPostgres()) })
	keys := func() []string { return must(s.redis.Client.Keys(ctx, "session:*").Result()) }

	It("is shared by replicas, slides as a whole, is stored under a hash of its token, and ends", func() {
		s.importProducts(3, 1)
		a, b := s.start(), s.start()
		cookie := must(http.ParseSetCookie(a.with("Cookie", "mall_session=chosen").call("POST", "", "/api/sessions").Header.Get("Set-Cookie")))
		Expect(cookie).To(And(HaveField("HttpOnly", true), HaveField("SameSite", http.SameSiteLaxMode), HaveField("Value", HaveLen(26))))
		visitor := a.with("Cookie", "mall_session="+cookie.Value)
		for _, step := range [][3]string{
			{"PUT", `{"name": "Zoë"}`, "profile"}, {"POST", "", "check-in"}, {"POST", "", "check-in"},
			{"PUT", `{"qty": 9}`, "cart/2"}, {"PUT", `{"qty": 4}`, "cart/2"}, {"PUT", `{"qty": 1}`, "cart/1"}, {"DELETE", "", "cart/1"},
			{"PUT", "", "favourites/3"}, {"PUT", "", "favourites/1"}, {"PUT", "", "favourites/2"}, {"DELETE", "", "favourites/2"},
		} {
			Expect(visitor.call(step[0], step[1], "/api/session/%s", step[2])).To(hasStatus(200))
		}
		Expect(keys()).To(And(HaveLen(4), Not(ContainElement(ContainSubstring(cookie.Value)))))
		for _, key := range keys() {
			Expect(s.redis.Client.ExpireLT(ctx, key, time.Hour).Result()).To(BeTrue())
		}
		Expect(visitor.on(b).call("POST", "", "/api/sessions").Body).To(MatchJSON(`{"name": "Zoë", "cart": [{"productId": 2, "qty": 4}],
			"favourites": [1, 3], "checkIns": {"today": true, "streak": 1, "total": 1}}`))
		for _, key := range keys() {
			Expect(s.redis.Client.TTL(ctx, key).Result()).To(BeNumerically(">", 6*24*time.Hour))
		}

		Expect(visitor.on(b).call("DELETE", "", "/api/session")).To(hasStatus(204))
		Expect(visitor.call("PUT", `{"qty": 1}`, "/api/session/cart/1")).To(isProblem(401, "has ended"))
		Expect(visitor.order(1, 1)).To(And(hasStatus(401), HaveField("Header", HaveKeyWithValue("Set-Cookie", ContainElement(ContainSubstring("Max-Age=0"))))))
		Expect(keys()).To(BeEmpty())
	})

	It("keeps a session for a week only once its cookie has come back", func() {
		visitor := s.start().withSession()
		key := must(s.redis.Client.Keys(ctx, "session:*").Result())[0]
		Expect(s.redis.Client.TTL(ctx, key).Result()).To(BeNumerically("~", 20*time.Minute, 10*time.Minute))
		Expect(visitor.get("/api/orders")).To(hasStatus(200))
		Expect(s.redis.Client.TTL(ctx, key).Result()).To(BeNumerically(">", 6*24*time.Hour))
	})

	It("holds a bounded cart and bounded favourites", func() {
		s.importProducts(session.MaxItems+5, 1)
		visitor := s.start().withSession()
		for _, kind := range []string{"cart", "favourites"} {
			Expect(tally(together(session.MaxItems+5, func(i int) answer {
				return visitor.call("PUT", map[string]string{"cart": `{"qty": 1}`}[kind], "/api/session/%s/%d", kind, i+1)
			}))).To(Equal(map[int]int{200: session.MaxItems, 409: 5}))
		}
	})

	It("counts check-ins on days in a row", func() {
		now := time.Date(2027, 1, 28, 23, 0, 0, 0, time.UTC)
		sessions := session.New(s.redis.Client, func() time.Time { return now })
		id := session.Identify(must(sessions.Create(ctx)))
		for _, comes := range "xx-xxxxxxx" {
			if comes == 'x' {
				Expect(sessions.CheckIn(ctx, id)).To(Succeed())
			}
			now = now.AddDate(0, 0, 1)
		}
		Expect(must(sessions.Read(ctx, id)).CheckIns).To(Equal(session.CheckIns{Streak: 7, Total: 9}))
		now = now.AddDate(0, 0, 1)
		Expect(must(sessions.Read(ctx, id)).CheckIns).To(Equal(session.CheckIns{Total: 9}))
	})
})

var _ = Describe("Sales figures", func() {
	It("count the paid orders of seven days, once each, and come back after a flush", func() {
		s := newSite(newPostgres())
		s.importProducts(4, 100)
		today := time.Now().Unix() / 86400
		must(s.sql().Exec("INSERT INTO sales (product_id, day, units) VALUES (1, $1, 10), (2, $2, 50)", today-5, today-7))
		shop := s.start()
		Expect(shop.get("/api/sales/top").Body).To(MatchJSON(`{"items": [{"rank": 1, "productId": 1, "units": 10}]}`))
		shop.withSession().buy(4, 99)
		latest := func() []sales.Sale {
			return decode[struct{ Items []sales.Sale }](shop.get("/api/sales/latest"), 200).Items
		}
		var last store.Order
		for i, line := range [][2]int{{2, 3}, {3, 20}, {1, 1}} {
			last = shop.buy(int64(line[0]), line[1])
			Eventually(latest).Should(HaveLen(i + 1))
		}
		const top = `{"items": [{"rank": 1, "productId": 3, "units": 20}, {"rank": 2, "productId": 1, "units": 11}, {"rank": 3, "productId": 2, "units": 3}]}`
		Eventually(shop.body("/api/sales/top")).Should(MatchJSON(top))
		Expect(latest()).To(HaveExactElements(HaveField("OrderID", last.ID), HaveField("Qty", int64(20)), HaveField("Qty", int64(3))))

		By("delivering an event again")
		again := "[" + must(s.redis.Client.LIndex(ctx, "sales:latest", 1).Result()) + "]"
		Expect(s.redis.Client.Do(ctx, "XADD", "queue:stream:{sales}", "*", "id", "again", "body", again).Err()).To(Succeed())
		Eventually(func() int64 { return must(s.redis.Client.XLen(ctx, "queue:stream:{sales}").Result()) }).Should(BeZero())
		Expect(latest()).To(HaveLen(3))
		Expect(shop.get("/api/sales/top").Body).To(MatchJSON(top))

		s.flush()
		Expect(shop.get("/api/products/2/rank").Body).To(MatchJSON(`{"rank": 3, "productId": 2, "units": 3}`))
		Expect(shop.get("/api/products/4/rank")).To(isProblem(404, "not among"))
		Expect(shop.get("/api/sales/top?limit=1").Body).To(MatchJSON(`{"items": [{"rank": 1, "productId": 3, "units": 20}]}`))
	})
})

var _ = onEachDatabase("Views", func(database func() string) {
	It("are neither lost nor doubled by flushes under way, lost replies, an outage or a shutdown", func() {
		s := newSite(database())
		a, proxy := s.startBehindProxy()
		b := s.start()
		id, db := a.create(1), s.store()
		flusher := traffic.New(s.redis.Client, db, lock.New(s.redis.Client, lock.Options{Lease: fixture.Patience, Timeout: fixture.Patience}))
		view := func() {
			together(5, func(i int) bool {
				for range 10 {
					[]*replica{a, b}[i%2].price(id)
					Expect(flusher.Flush(ctx)).To(Succeed())
				}
				return true
			})
		}
		view()
		Eventually(func() int64 { return must(db.Views(ctx, id)) + s.redis.Client.LLen(ctx, "views:pending").Val() }).ShouldNot(BeZero())
		proxy.LoseReply(`"Views"`)
		view()
		Eventually(proxy.LostReplies).Should(Equal(1))
		proxy.Cut()
		view()
		proxy.Heal()
		a.awaitRedis()
		proxy.Cut()
		view()
		Eventually(a.breakerOpen).Should(BeTrue())
		proxy.Heal()
		a.stop() // Before it has put Redis back in use.
		Eventually(func() string {
			Expect(flusher.Flush(ctx)).To(Succeed())
			return b.get("/api/products/%d/views", id).Body
		}).Should(MatchJSON(`{"views": 200}`))
		b.stop()
		Expect(flusher.Flush(ctx)).To(Succeed())
		Expect(db.Views(ctx, id)).To(BeEquivalentTo(200))
	})
}, andPgBouncer)

var _ = Describe("After a busy run", func() {
	It("every key has a TTL, and a scan finds nothing, under the sample policy or under no prefixes at all", func() {
		const products, visitors, sold = 5500, 5500, sales.MaxRank + 100
		s := newSite(newPostgres())
		s.importProducts(products, 10)
		must(s.sql().Exec("INSERT INTO sales (product_id, day, units) SELECT id, $1, 1 FROM products", time.Now().Unix()/86400))
		s.policy = filepath.Join(fixture.Root(GinkgoTB()), "config", "samples", "shop.yaml")
		shop := s.startOn(at(s.redis.Addr))
		Eventually(shop.metric).WithArguments("bloom_ready").Should(Equal(1))
		Expect(shop.get("/api/sales/top")).To(hasStatus(200))
		together(8, func(worker int) bool {
			for i := worker; i < visitors; i += 8 {
				from := fmt.Sprintf("10.0.%d.%d:1", i/256, i%256)
				Expect(shop.serve("GET", "", from, "/api/products/%d", i+1)).To(Equal(200))
				if i < sold {
					Expect(shop.serve("POST", fmt.Sprintf(`{"productId": %d, "qty": 2}`, i+1), from, "/api/orders")).To(Equal(201))
					Expect(shop.serve("POST", "", from, "/api/sessions")).To(Equal(200))
				}
			}
			return true
		})
		Eventually(func() int {
			return decode[struct{ Today int }](shop.get("/api/visitors"), 200).Today
		}).Should(BeNumerically("~", visitors, visitors/30))
		Eventually(shop.body("/api/sales/top?limit=1")).Should(ContainSubstring(`"units":3`))
		Expect(s.redis.Client.LLen(ctx, "sales:latest").Result()).To(BeEquivalentTo(sales.MaxLatest))

		sample := must(manifest.Load(s.policy)).Spec
		sample.Scan.MaxCPUPercent, sample.HotKeys = 100, nil
		bare := sample
		bare.Prefixes = nil
		for _, spec := range []v1alpha1.CacheGuardSpec{sample, bare} {
			result := must(keyspace.Scan(ctx, source.Walk(at(s.redis.Addr).Settings), scanpolicy.Of(spec), keyspace.Options{}))
			Expect(result.Keys).To(BeNumerically(">", 3*sold))
			verdict := report.Judge(result.Report)
			Expect(verdict.Compliance).To(Equal(report.Compliant), "%s\n%+v", verdict.Message, result.Findings)
		}
		counts := must(s.redis.Client.InfoMap(ctx, "keyspace").Result())["Keyspace"]["db0"]
		Expect(counts).To(ContainSubstring("expires=%s,", strings.TrimPrefix(strings.Split(counts, ",")[0], "keys=")))
	})
})
