package cache

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("Under faults", func() {
	var server *fixture.Redis
	var proxy *fixture.Proxy
	var db *database
	BeforeEach(func() {
		server, db = startRedis(), newDatabase()
		proxy = fixture.StartProxy(GinkgoTB(), server.Addr)
	})

	for fault, begin := range map[string]func(*fixture.Proxy){"partitioned": (*fixture.Proxy).Partition, "cut off": (*fixture.Proxy).Cut} {
		It("a replica that is "+fault+" serves an old value for at most a second, and recovers", func() {
			a, b := startReplica(connect(server.Addr), db), startReplica(connect(proxy.Addr), db)
			b.warmAndSync(1001)
			begin(proxy)
			Expect(a.change(1001, 200)).To(Succeed())
			b.expectWithinASecond(1001, 200)

			By("hearing of no change at all")
			Expect(a.change(1001, 300)).To(Succeed())
			b.expectWithinASecond(1001, 300)

			proxy.Heal()
			b.clock.run()
			Eventually(b.tier).WithArguments(int64(1001)).Should(Equal(TierRedis))
			Expect(b.price(1001)).To(Equal(300))
		})

		It("a replica that is "+fault+" finds an id as soon as it is created", func() {
			a, b := startReplica(connect(server.Addr), db), startReplica(connect(proxy.Addr), db, impatient)
			for range 3 {
				Expect(b.price(7)).Error().To(MatchError(ErrNotFound))
			}
			begin(proxy)
			Expect(a.change(7, 70)).To(Succeed())
			Expect(b.price(7)).To(Equal(70))

			By("having learned of the absence without Redis")
			Expect(b.price(8)).Error().To(MatchError(ErrNotFound))
			Expect(a.change(8, 80)).To(Succeed())
			Expect(b.price(8)).To(Equal(80))
		})
	}

	It("a read does not take an absence from a load that began before it", func() {
		proxy.Cut()
		db.rows.Delete(int64(1001))
		r, gate := startReplica(connect(proxy.Addr), db), db.holdNext()
		go r.tier(1001)
		Eventually(gate.reached).Should(BeClosed())
		db.set(1001, 100)
		price := r.priceLater()
		Consistently(price).ShouldNot(Receive())
		close(gate.opened)
		Eventually(price).Should(Receive(Equal(100)))
	})

	It("an invalidation that fails says so, and no replica reads the old value when Redis returns", func() {
		proxyB := fixture.StartProxy(GinkgoTB(), server.Addr)
		a, b := startReplica(connect(proxy.Addr), db), startReplica(connect(proxyB.Addr), db)
		a.warm(1001)
		b.warmAndSync(1001)
		proxy.Cut()
		proxyB.Cut()
		Expect(a.change(1001, 200)).To(MatchError(ContainSubstring("invalidating")))
		Expect(a.price(1001)).To(Equal(200))
		Expect(a.metric("pending_invalidations")).To(Equal(1.0))
		b.expectWithinASecond(1001, 200)

		By("leaving the writer most of a second to reach Redis too")
		proxyB.Heal()
		b.awaitHeartbeat()
		b.elapse(950 * time.Millisecond)
		Expect(holds(server.Client, "product:1001")()).To(ContainSubstring(`"price":100`))
		Expect(b.price(1001)).To(Equal(200))
		Expect(b.metric("unleased_loads_total")).To(BeNumerically(">=", 2))

		proxy.Heal()
		Eventually(a.metric).WithArguments("pending_invalidations").Should(BeZero())
		b.elapse(time.Second)
		Expect(b.price(1001)).To(Equal(200))
		Expect(holds(server.Client, "product:1001")()).To(ContainSubstring(`"price":200`))
	})

	It("a connection that stays silent for three seconds is replaced", func() {
		log := gbytes.NewBuffer()
		r := startReplica(connect(proxy.Addr), db, func(c *config) { c.Logger = slog.New(slog.NewTextHandler(log, nil)) })
		proxy.Partition()
		r.clock.run()
		r.clock.advance(3 * time.Second)
		Eventually(log).Should(gbytes.Say("out of reach.*nothing came on the connection for 3s"))
		proxy.Heal()
		Eventually(log).Should(gbytes.Say("Connected to Redis"))
	})

	It("an open breaker sends reads to the database and fails invalidations", func() {
		client, breaker := spied(server.Addr)
		r := startReplica(client, db)
		r.warm(1001)
		breaker.open.Store(true)
		Expect(r.change(1001, 200)).To(MatchError(errOpen))
		Expect(r.price(1001)).To(Equal(200))
		Expect(r.price(7)).Error().To(MatchError(ErrNotFound))
		breaker.open.Store(false)
		Eventually(holds(server.Client, "product:1001")).Should(BeEmpty())
	})

	DescribeTable("a replica that still hears from Redis, but cannot send to it, stops serving what it holds", func(hang bool) {
		client, spy := spied(server.Addr)
		r := startReplica(client, db)
		r.warmAndSync(1001)
		spy.hang.Store(hang)
		spy.open.Store(true)
		db.set(1001, 200) // The writer's invalidation cannot get through either.
		Eventually(spy.refusals.Load).ShouldNot(BeZero())
		for range 2 {
			r.clock.advance(700 * time.Millisecond)
			r.awaitHeartbeat()
		}
		Expect(r.price(1001)).To(Equal(200))

		Expect(server.Client.Del(ctx, "product:1001").Err()).To(Succeed())
		spy.open.Store(false)
		r.clock.run()
		Eventually(r.tier).WithArguments(int64(1001)).Should(Equal(TierRedis))
	}, Entry("when its calls fail", false), Entry("when they hang", true))

	It("a cache starts with Redis down, shares its loads, and uses Redis once it is up", func() {
		proxy.Partition()
		r, gate := startReplica(connect(proxy.Addr), db, impatient), db.holdNext()
		first := r.priceLater()
		Eventually(gate.reached).Should(BeClosed())
		second := r.priceLater()
		Consistently(db.queries.Load).Should(BeEquivalentTo(1))
		close(gate.opened)
		Eventually(first).Should(Receive(Equal(100)))
		Eventually(second).Should(Receive(Equal(100)))
		proxy.Heal()
		r.clock.run()
		Eventually(r.tier).WithArguments(int64(1001)).Should(Equal(TierRedis))
	})

	It("a full Redis still serves what it holds and takes invalidations", func() {
		r := startReplica(connect(server.Addr), db)
		r.warm(1001)
		Expect(server.Client.ConfigSet(ctx, "maxmemory", "1").Err()).To(Succeed())
		Expect(r.price(7)).Error().To(MatchError(ErrNotFound))
		Expect(startReplica(connect(server.Addr), db).tier(1001)).To(Equal(TierRedis))
		Expect(r.change(1001, 200)).To(Succeed())
		Expect(r.price(1001)).To(Equal(200))
	})

	It("a request for a lease that the network delayed cannot undo an invalidation", func() {
		client, spy := spied(server.Addr)
		r, gate := startReplica(client, db, with(Options{LoadLease: time.Hour})), db.holdNext()
		price := r.priceLater()
		Eventually(gate.reached).Should(BeClosed())
		request := *spy.last.Load()
		Expect(r.change(1001, 200)).To(Succeed())
		Expect(server.Client.Do(ctx, request...).Text()).To(Equal(holds(server.Client, lease)()))
		close(gate.opened)
		Eventually(price).Should(Receive())
		Expect(holds(server.Client, "product:1001")()).To(BeEmpty())
	})

	It("a frozen Cluster master takes only its own keys out of Redis", func() {
		node := fixture.RedisConfig{Args: []string{"--cluster-node-timeout", "600000"}}
		cluster := fixture.StartCluster(GinkgoTB(), node, node)
		r, ids := startReplica(cluster.Client, db), db.stock(20)
		var frozen, healthy int64
		for _, id := range ids {
			r.warm(id)
			if holds(cluster.Masters[0].Client, fmt.Sprint("product:", id))() != "" {
				frozen = id
			} else {
				healthy = id
			}
		}
		r.warmAndSync(frozen)
		cluster.Masters[0].Signal(syscall.SIGSTOP)
		db.set(frozen, 200)
		r.expectWithinASecond(frozen, 200)
		Expect(r.change(healthy, 300)).To(Succeed())
		r.clock.run()
		Eventually(r.tier).WithArguments(healthy).Should(Equal(TierRedis))
	})

	It("lost replies and a flushed script cache cost no second query, and no wait for its own lease", func() {
		r := startReplica(connect(proxy.Addr), db, with(Options{LoadLease: time.Hour}))
		Expect(r.price(7)).Error().To(MatchError(ErrNotFound))
		Expect(r.Invalidate(ctx, 7)).To(Succeed())

		gate := db.holdNext()
		proxy.LoseReply(lease)
		price := r.priceLater()
		Eventually(gate.reached).Should(BeClosed())
		proxy.LoseReply(lease)
		close(gate.opened)
		Eventually(price).Should(Receive(Equal(100)))
		r.warm(1001)
		Expect(db.queries.Load()).To(BeEquivalentTo(2))

		proxy.LoseReply(lease)
		Expect(r.change(1001, 200)).To(Succeed())
		Expect(proxy.LostReplies()).To(Equal(3))
		Expect(server.Client.ScriptFlush(ctx).Err()).To(Succeed())
		Expect(r.price(1001)).To(Equal(200))
		Expect(holds(server.Client, "product:1001")()).To(ContainSubstring("200"))
	})
})

var _ = Describe("After a failover that loses an invalidation", func() {
	// The writer ends before the failover, so the replay comes from a replica that only heard of the write.
	// The write is "lost" by putting the old value back.
	survive := func(client redis.UniversalClient, master, standby *fixture.Redis, failover func()) {
		db := newDatabase()
		writer, reader := startReplica(client, db), startReplica(client, db)
		reader.warm(1001)
		old := holds(master.Client, "product:1001")()
		Expect(writer.change(1001, 200)).To(Succeed())
		Eventually(reader.price).WithArguments(int64(1001)).Should(Equal(200))
		writer.Close()
		Expect(master.Client.Set(ctx, "product:1001", old, time.Hour).Err()).To(Succeed())
		Eventually(reader.price).WithArguments(int64(1001)).Should(Equal(100))
		Eventually(func() int64 { return standby.Client.DBSize(ctx).Val() }).Should(BeEquivalentTo(1))

		failover()
		reader.clock.run()
		Eventually(func() bool {
			price, _ := reader.price(1001)
			return price == 200 && holds(standby.Client, "product:1001")() == `{"id":1001,"price":200}`
		}).Should(BeTrue())

		By("following the new master's changes")
		Eventually(reader.metric).WithArguments("tracking").Should(Equal(1.0))
		reader.warm(1001)
		Expect(standby.Client.Set(ctx, "product:1001", `{"price":300}`, time.Hour).Err()).To(Succeed())
		Eventually(reader.price).WithArguments(int64(1001)).Should(Equal(300))
	}

	It("it is replayed on Sentinel", func() {
		d := fixture.StartDeployment(GinkgoTB(), "sentinel")
		survive(d.Client, d.Sentinel.Master, d.Sentinel.Replica, d.Sentinel.Failover)
	})

	It("a client that had lost its Sentinel listens to it again, and so hears of the next failover", func() {
		servers := fixture.StartSentinel(GinkgoTB(), fixture.RedisConfig{}, fixture.RedisConfig{})
		proxy := fixture.StartProxy(GinkgoTB(), servers.Sentinel.Addr)
		client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: fixture.MasterName, SentinelAddrs: []string{proxy.Addr}})
		DeferCleanup(client.Close)
		startReplica(client, newDatabase()).warm(1001)
		Expect(client.Ping(ctx).Err()).To(Succeed()) // From now on, the client's pools need no new connection.
		listeners := func() int64 { return int64(strings.Count(servers.Sentinel.Client.ClientList(ctx).Val(), " sub=2 ")) }
		Eventually(listeners).Should(BeEquivalentTo(1))

		proxy.Cut()
		Expect(client.Options().Dialer(ctx, "tcp", "")).Error().To(HaveOccurred(), "as when a burst needs one more connection")
		Eventually(listeners).Should(BeZero())
		proxy.Heal()
		Eventually(listeners).Should(BeEquivalentTo(1))
	})

	// movable returns a client of master, and a function that moves it to standby while master keeps answering.
	movable := func(master, standby *fixture.Redis) (*redis.Client, func()) {
		var current atomic.Pointer[fixture.Redis]
		current.Store(master)
		client := redis.NewClient(&redis.Options{Dialer: func(_ context.Context, network, _ string) (net.Conn, error) {
			return net.Dial(network, current.Load().Addr)
		}})
		DeferCleanup(client.Close)
		return client, func() {
			Expect(standby.Client.Do(ctx, "REPLICAOF", "NO", "ONE").Err()).To(Succeed())
			current.Store(standby)
			Expect(master.Client.ClientKillByFilter(ctx, "TYPE", "normal").Err()).To(Succeed())
		}
	}

	It("it is replayed when the client moves on while the old master keeps answering", func() {
		master := startRedis()
		standby := master.StartReplica(fixture.RedisConfig{})
		client, failover := movable(master, standby)
		survive(client, master, standby, failover)
	})

	It("the new master's null marker is not trusted, even before the replay", func() {
		master, standby, db := startRedis(), startRedis(), newDatabase()
		Expect(standby.Client.Set(ctx, "product:1001", "__nil__", time.Hour).Err()).To(Succeed())
		client, failover := movable(master, standby)
		r := startReplica(client, db)
		failover()
		Expect(r.price(1001)).To(Equal(100))
	})

	It("it is replayed on Cluster", func() {
		cluster := fixture.StartCluster(GinkgoTB(), fixture.RedisConfig{})
		standby := cluster.StartReplica(cluster.Masters[0], fixture.RedisConfig{})
		survive(cluster.Client, cluster.Masters[0], standby, func() {
			cluster.Masters[0].Kill()
			Expect(standby.Client.Do(ctx, "CLUSTER", "FAILOVER", "TAKEOVER").Err()).To(Succeed())
		})
	})
})
