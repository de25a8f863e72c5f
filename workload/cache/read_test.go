package cache

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"cacheguard.dev/cacheguard/test/fixture"
)

// stock creates products 0 to n-1, and returns their ids.
func (db *database) stock(n int) (ids []int64) {
	for id := range int64(n) {
		db.set(id, int(id))
		ids = append(ids, id)
	}
	return ids
}

// loadMany returns a loader of batches that counts its calls.
func (db *database) loadMany(calls *atomic.Int64) func(context.Context, []int64) (map[int64]product, error) {
	return func(ctx context.Context, ids []int64) (map[int64]product, error) {
		calls.Add(1)
		found := map[int64]product{}
		for _, id := range ids {
			if p, err := db.load(ctx, id); err == nil {
				found[id] = p
			}
		}
		return found, nil
	}
}

var _ = Describe("Reading", func() {
	var server *fixture.Redis
	var db *database
	BeforeEach(func() { server, db = startRedis(), newDatabase() })

	It("stores readable JSON and leaves no lease", func() {
		db.rows.Store(int64(1001), product{1001, "<手机壳> & co", 2900})
		Expect(startReplica(connect(server.Addr), db).price(1001)).To(Equal(2900))
		Expect(server.Client.Get(ctx, "product:1001").Result()).To(Equal(`{"id":1001,"name":"<手机壳> & co","price":2900}`))
		Expect(server.Client.Keys(ctx, "*").Result()).To(ConsistOf("product:1001"))
	})

	It("compresses values above 10 KiB, and no others", func() {
		r := startReplica(connect(server.Addr), db)
		for id, size := range []int{10 << 10, 10<<10 + 1} {
			p := product{int64(id), strings.Repeat("x", size-len(`{"id":0,"name":"","price":1}`)), 1}
			db.rows.Store(p.ID, p)
			r.warm(p.ID)
			Expect(r.Get(ctx, p.ID)).To(Equal(p))
		}
		Expect(holds(server.Client, "product:0")()).To(HaveLen(10 << 10))
		Expect(len(holds(server.Client, "product:1")())).To(BeNumerically("<", 200))
		Expect(db.queries.Load()).To(BeEquivalentTo(2))
	})

	DescribeTable("gives keys a TTL of base plus jitter", func(jitter, spread time.Duration) {
		r := startReplica(connect(server.Addr), db, with(Options{TTL: 100 * time.Hour, Jitter: jitter}))
		Expect(r.GetMany(ctx, db.stock(200))).To(HaveLen(200))
		shortest, longest := time.Duration(math.MaxInt64), time.Duration(0)
		for id := range 200 {
			ttl := server.Client.PTTL(ctx, fmt.Sprint("product:", id)).Val() - 100*time.Hour
			shortest, longest = min(shortest, ttl), max(longest, ttl)
		}
		Expect(shortest).To(And(BeNumerically(">", -fixture.Patience), BeNumerically("<=", spread/4)))
		Expect(longest).To(And(BeNumerically(">", spread*3/4-fixture.Patience), BeNumerically("<=", spread)))
	},
		Entry("a fifth of base by default", time.Duration(0), 20*time.Hour),
		Entry("as set", 5*time.Hour, 5*time.Hour),
		Entry("none when off", time.Duration(Off), time.Duration(0)),
	)

	It("remembers an absent id, and serves it at once when it is created", func() {
		r := startReplica(connect(server.Addr), db)
		for range 3 {
			Expect(r.price(7)).Error().To(MatchError(ErrNotFound))
		}
		Expect(db.queries.Load()).To(BeEquivalentTo(1))
		Expect(holds(server.Client, "product:7")()).To(Equal("__nil__"))
		Expect(server.Client.PTTL(ctx, "product:7").Result()).To(And(BeNumerically(">", 0), BeNumerically("<=", 30*time.Second)))
		Expect(r.change(7, 70)).To(Succeed())
		Expect(r.price(7)).To(Equal(70))
	})

	It("neither loads nor writes an id that the filter rules out", func() {
		r := startReplica(connect(server.Addr), db, func(c *config) {
			c.Filter = func(_ context.Context, ids []int64) (may []bool) {
				for _, id := range ids {
					may = append(may, id == 1001)
				}
				return may
			}
		})
		_, tier, err := r.Lookup(ctx, 7)
		Expect(err).To(MatchError(ErrNotFound))
		Expect(tier).To(Equal(TierFilter))
		Expect(r.GetMany(ctx, []int64{7, 1001, 8})).To(And(HaveLen(1), HaveKey(int64(1001))))
		Expect(db.queries.Load()).To(BeEquivalentTo(1))
		Expect(server.Client.Keys(ctx, "*").Result()).To(ConsistOf("product:1001"))
	})

	It("reads a batch in a few pipelines and one query", func() {
		client, spy := spied(server.Addr)
		var batches atomic.Int64
		r := startReplica(client, db, func(c *config) {
			c.LoadMany = db.loadMany(&batches)
			c.Options.LoadLease = time.Minute
		})
		ids := append(db.stock(300), 5, 5, -1)
		for range 2 {
			found, err := r.GetMany(ctx, ids)
			Expect(found, err).To(And(HaveLen(300), HaveKeyWithValue(int64(299), product{ID: 299, Price: 299})))
		}
		Expect(batches.Load()).To(BeEquivalentTo(1))
		Expect(db.queries.Load()).To(BeEquivalentTo(301))
		Expect([]int64{spy.reads.Load(), spy.scripts.Load()}).To(Equal([]int64{2, 2}), "a read each time, then the leases and the values once")
	})

	Context("with LoadMany", func() {
		var r replica
		var spy *spy
		var loads *atomic.Int64
		var readers *sync.WaitGroup
		read := func(id int64, start <-chan struct{}) {
			readers.Go(func() {
				defer GinkgoRecover()
				<-start
				Expect(r.price(id)).To(BeEquivalentTo(id))
			})
		}
		BeforeEach(func() {
			var client *redis.Client
			client, spy = spied(server.Addr)
			loads, readers = &atomic.Int64{}, &sync.WaitGroup{}
			r = startReplica(client, db, func(c *config) {
				c.Load = func(ctx context.Context, id int64) (product, error) { loads.Add(1); return db.load(ctx, id) }
				c.LoadMany = db.loadMany(loads)
			})
			// On one thread, all the goroutines that a channel wakes are ready to run before a batch can leave.
			threads := runtime.GOMAXPROCS(1)
			DeferCleanup(func() { runtime.GOMAXPROCS(threads) })
		})

		It("has reads of different ids that come together share their pipelines and their loads", func() {
			start := make(chan struct{})
			for _, id := range db.stock(200) {
				read(id, start)
			}
			close(start)
			readers.Wait()
			Expect(db.queries.Load()).To(BeEquivalentTo(200))
			Expect(spy.reads.Load()).To(BeNumerically("<=", 50))
			Expect(loads.Load()).To(BeNumerically("<=", 50))
		})

		It("has misses from separate pipelines share a load, while another load runs", func() {
			held := db.holdNext()
			slow := r.priceLater()
			Eventually(held.reached).Should(BeClosed())
			release := make(chan struct{})
			spy.holdReads.Store(&release)
			for _, id := range db.stock(40) {
				read(id, held.reached)
				Eventually(spy.reads.Load).Should(Equal(id + 2))
			}
			close(release)
			readers.Wait()
			Expect(loads.Load()).To(BeNumerically("<=", 20))
			close(held.opened)
			Eventually(slow).Should(Receive(Equal(100)))
		})
	})

	It("gives each load its own caller's context without LoadMany", func() {
		type callerKey struct{}
		r := startReplica(connect(server.Addr), db, func(c *config) {
			c.Load = func(ctx context.Context, _ int64) (product, error) {
				return product{Price: ctx.Value(callerKey{}).(int)}, nil
			}
		})
		var readers sync.WaitGroup
		for i := range 100 {
			readers.Go(func() {
				defer GinkgoRecover()
				Expect(r.Get(context.WithValue(ctx, callerKey{}, i), int64(i))).To(HaveField("Price", i))
			})
		}
		readers.Wait()
	})

	It("keeps no miss waiting for the slow load of another id", func() {
		r := startReplica(connect(server.Addr), db, func(c *config) { c.LoadMany = db.loadMany(new(atomic.Int64)) })
		db.set(7, 700)
		held := db.holdNext()
		slow := r.priceLater()
		Eventually(held.reached).Should(BeClosed())
		Expect(r.price(7)).To(Equal(700))
		Expect(slow).NotTo(Receive())
		close(held.opened)
		Eventually(slow).Should(Receive(Equal(100)))
	})

	DescribeTable("replaces what is not its own value", func(command ...any) {
		Expect(server.Client.Do(ctx, command...).Err()).To(Succeed())
		Expect(startReplica(connect(server.Addr), db).price(1001)).To(Equal(100))
		Expect(holds(server.Client, "product:1001")()).To(MatchJSON(`{"id":1001,"price":100}`))
	},
		Entry("text", "SET", "product:1001", "hello"),
		Entry("JSON of another shape", "SET", "product:1001", `{"price":"low"}`),
		Entry("a broken compressed frame", "SET", "product:1001", "\x28\xb5\x2f\xfdxx"),
		Entry("a hash", "HSET", "product:1001", "price", 1),
	)

	It("refreshes a busy key before it expires", func() {
		r := startReplica(connect(server.Addr), db, with(Options{TTL: time.Hour}))
		Expect(r.price(1001)).To(Equal(100))
		db.set(1001, 101)
		// The last fifth of its life starts in 700 ms. The replica's clock gets there before that of Redis does.
		Expect(server.Client.PExpire(ctx, "product:1001", 12*time.Minute+700*time.Millisecond).Err()).To(Succeed())
		r.awaitHeartbeat()
		r.warm(1001)
		r.clock.advance(800 * time.Millisecond)
		Expect(r.tier(1001)).NotTo(Equal(TierDatabase))
		Eventually(holds(server.Client, "product:1001")).Should(ContainSubstring(`"price":101`))
		Expect(server.Client.PTTL(ctx, "product:1001").Result()).To(BeNumerically(">", 50*time.Minute))
		Expect(db.queries.Load()).To(BeEquivalentTo(2))
	})

	It("serves hot keys with no allocation and no call to Redis", func() {
		client, spy := spied(server.Addr)
		r := startReplica(client, db)
		r.warmAndSync(1001)
		before := spy.reads.Load()
		Expect(testing.AllocsPerRun(10_000, func() { _, _ = r.Get(ctx, 1001) })).To(BeZero())
		Expect(spy.reads.Load()).To(Equal(before))
		Expect(r.metric("reads_total")).To(BeNumerically(">", 10_000))
	})

	It("keeps the in-process tier within its size, which can change", func() {
		r := startReplica(connect(server.Addr), db, with(Options{LocalSize: 32 << 10}))
		for ids, i := db.stock(600), 0; i < 3; i++ {
			Expect(r.GetMany(ctx, ids)).To(HaveLen(600))
		}
		Expect(r.metric("local_bytes")).To(And(BeNumerically(">", 16<<10), BeNumerically("<=", 32<<10)))

		Expect(r.SetOptions(Options{LocalSize: Off})).To(Succeed())
		Expect(r.metric("local_bytes")).To(BeZero())
		for range 5 {
			Expect(r.tier(1)).To(Equal(TierRedis))
		}
		Expect(r.SetOptions(Options{})).To(Succeed())
		r.warm(1)
	})

	It("names what is wrong with a value or an id", func() {
		c, err := New(connect(server.Addr), Config[string, json.RawMessage]{
			Prefix: "raw:", RedisTimeout: fixture.Patience, Load: func(_ context.Context, id string) (json.RawMessage, error) { return json.RawMessage(id), nil },
		})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(c.Close)
		Expect(c.Get(ctx, "nonsense")).Error().To(MatchError(ContainSubstring(`encoding the value of "raw:nonsense"`)))
		Expect(c.Get(ctx, strings.Repeat("1", 2000))).Error().To(MatchError(ContainSubstring("the limit is 1024")))
		Expect(server.Client.DBSize(ctx).Result()).To(BeZero())
	})

	It("refuses bad settings, and keeps the good ones", func() {
		client := connect(server.Addr)
		r := startReplica(client, db)
		for cause, bad := range map[string]config{
			"cache: Prefix is":                                   {Prefix: "{a}:", Load: db.load},
			"cache: Load is required":                            {Prefix: "a:"},
			"cache: LoadTimeout is -1ns: it must be at least 0s": {Prefix: "a:", Load: db.load, LoadTimeout: -1},
			"cache: RedisTimeout is -1ns":                        {Prefix: "a:", Load: db.load, RedisTimeout: -1},
			"cache: LoadLease is 1ms: it must be at least 100ms": {Prefix: "a:", Load: db.load, Options: Options{LoadLease: time.Millisecond}},
			"cache: LocalSize is -5":                             {Prefix: "a:", Load: db.load, Options: Options{LocalSize: -5}},
			"cache: Jitter is -2ns":                              {Prefix: "a:", Load: db.load, Options: Options{Jitter: -2}},
			"cache: NullTTL is 1ns":                              {Prefix: "a:", Load: db.load, Options: Options{NullTTL: 1}},
		} {
			Expect(New(client, bad)).Error().To(MatchError(ContainSubstring(cause)))
		}
		lagging := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr}, RouteRandomly: true})
		DeferCleanup(lagging.Close)
		Expect(New(lagging, config{Prefix: "a:", Load: db.load})).Error().To(MatchError(ContainSubstring("replicas")))
		Expect(r.SetOptions(Options{TTL: -time.Second})).To(MatchError(ContainSubstring("TTL is -1s")))
		r.warm(1001)
	})

	It("counts together with a cache of the same prefix and registry, until the last is closed", func() {
		a := startReplica(connect(server.Addr), db)
		b := startReplica(connect(server.Addr), db, func(c *config) { c.Registerer = a.registry })
		Expect([]Tier{a.tier(1001), b.tier(1001)}).To(Equal([]Tier{TierDatabase, TierRedis}))
		Expect(a.metric("reads_total")).To(Equal(2.0))
		a.Close()
		Expect(b.price(1001)).To(Equal(100))
		Expect([]float64{a.metric("reads_total"), a.metric("tracking")}).To(Equal([]float64{3, 1}))
		b.Close()
		Expect(a.registry.Gather()).To(BeEmpty())
	})

	It("refuses a registry in which something else has one of its names", func() {
		registry := prometheus.NewRegistry()
		registry.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "cacheguard_cache_reads_total"}))
		Expect(New(connect(server.Addr), config{Prefix: "a:", Load: db.load, Registerer: registry})).Error().To(MatchError(HavePrefix("cache: registering")))
	})

	It("leaves nothing behind when closed in the middle of a load", func() {
		client := connect(server.Addr)
		Expect(client.Ping(ctx).Err()).To(Succeed())
		before := goleak.IgnoreCurrent()
		r, gate := startReplica(client, db), db.holdNext()
		failed := make(chan error, 1)
		go func() { _, err := r.price(1001); failed <- err }()
		Eventually(gate.reached).Should(BeClosed())
		r.Close()
		Eventually(failed).Should(Receive(MatchError(context.Canceled)))
		Expect(r.price(1001)).Error().To(MatchError(ErrClosed))
		Expect(r.Invalidate(ctx, 1001)).To(MatchError(ErrClosed))
		Expect(r.registry.Gather()).To(BeEmpty())
		Expect(server.Client.DBSize(ctx).Result()).To(BeZero())
		Eventually(func() error { return goleak.Find(before) }).Should(Succeed())
	})
})
