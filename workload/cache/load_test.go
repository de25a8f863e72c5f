package cache

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
)

const lease = "product:lease:{product:1001}"

var _ = Describe("Loading", func() {
	var server *fixture.Redis
	var db *database
	var a, b replica
	var spyA, spyB *spy
	startSpied := func() (replica, *spy) {
		client, spy := spied(server.Addr)
		return startReplica(client, db), spy
	}
	BeforeEach(func() {
		server, db = startRedis(), newDatabase()
		a, spyA = startSpied()
		b, spyB = startSpied()
	})

	It("makes one query for 1,000 cold reads on three replicas", func() {
		c, spyC := startSpied()
		replicas, gate := []replica{a, b, c}, db.holdNext()
		var prices []<-chan int
		for i := range 1000 {
			prices = append(prices, replicas[i%3].priceLater())
		}
		// Unless a second query ends first, the value is not in Redis until each replica has asked for the lease.
		Eventually(func() bool {
			return min(spyA.scripts.Load(), spyB.scripts.Load(), spyC.scripts.Load()) > 0 || db.queries.Load() > 1
		}).Should(BeTrue())
		close(gate.opened)
		for _, price := range prices {
			Eventually(price).Should(Receive(Equal(100)))
		}
		Expect(db.queries.Load()).To(BeEquivalentTo(1))
	})

	It("serves the other callers from the same query when the first cancels", func() {
		gate, failed := db.holdNext(), make(chan error, 1)
		first, cancel := context.WithCancel(ctx)
		go func() { _, err := a.Get(first, 1001); failed <- err }()
		Eventually(gate.reached).Should(BeClosed())
		var prices []<-chan int
		for range 19 {
			prices = append(prices, a.priceLater())
		}
		cancel()
		Eventually(failed).Should(Receive(MatchError(context.Canceled)))
		close(gate.opened)
		for _, price := range prices {
			Eventually(price).Should(Receive(Equal(100)))
		}
		Expect(db.queries.Load()).To(BeEquivalentTo(1))
	})

	for writer, pick := range map[string]func() replica{"the same": func() replica { return a }, "another": func() replica { return b }} {
		It("never caches a load that a write through "+writer+" replica overtook", func() {
			gate := db.holdNext()
			old := a.priceLater()
			Eventually(gate.reached).Should(BeClosed())
			Expect(pick().change(1001, 200)).To(Succeed())
			close(gate.opened)
			Eventually(old).Should(Receive(Equal(100)))
			Expect(server.Client.DBSize(ctx).Result()).To(BeZero())
			Expect(a.metric("discarded_loads_total")).To(Equal(1.0))
			Expect(a.price(1001)).To(Equal(200))
		})

		It("does not let a read after a write through "+writer+" replica join the older load", func() {
			gate := db.holdNext()
			old := a.priceLater()
			Eventually(gate.reached).Should(BeClosed())
			Expect(pick().change(1001, 200)).To(Succeed())
			Eventually(a.priceLater()).Should(Receive(Equal(200)))
			close(gate.opened)
			Eventually(old).Should(Receive())
			Expect(holds(server.Client, "product:1001")()).To(ContainSubstring("200"))
			Expect(a.price(1001)).To(Equal(200))
		})
	}

	It("renews the lease of a slow load", func() {
		Expect(a.SetOptions(Options{LoadLease: 6 * time.Second})).To(Succeed())
		gate := db.holdNext()
		first := a.priceLater()
		Eventually(gate.reached).Should(BeClosed())
		second := b.priceLater()
		Eventually(spyB.scripts.Load).ShouldNot(BeZero(), "it has asked for the lease")
		Expect(server.Client.Persist(ctx, lease).Result()).To(BeTrue())
		Eventually(func() time.Duration { return server.Client.PTTL(ctx, lease).Val() }).Should(BeNumerically(">", 0))
		close(gate.opened)
		Eventually(first).Should(Receive(Equal(100)))
		Eventually(second).Should(Receive(Equal(100)))
		Expect(db.queries.Load()).To(BeEquivalentTo(1))
	})

	It("has one replica take over from a loader that died", func() {
		Expect(server.Client.Set(ctx, lease, "a dead replica's", time.Hour).Err()).To(Succeed())
		prices := []<-chan int{a.priceLater(), b.priceLater()}
		Eventually(func() int64 { return max(spyA.scripts.Load(), spyB.scripts.Load()) }).Should(BeNumerically(">=", 2), "one has gone on from its first request")
		Expect(db.queries.Load()).To(BeZero())
		Expect(server.Client.PExpire(ctx, lease, time.Millisecond).Err()).To(Succeed())
		for _, price := range prices {
			Eventually(price).Should(Receive(Equal(100)))
		}
		Expect(db.queries.Load()).To(BeEquivalentTo(1))
	})

	It("neither frees nor extends a lease that has passed to somebody else", func() {
		Expect(a.SetOptions(Options{LoadLease: 100 * time.Millisecond})).To(Succeed())
		gate := db.holdNext()
		price := a.priceLater()
		Eventually(gate.reached).Should(BeClosed())
		Expect(server.Client.Set(ctx, lease, "a successor's", time.Hour).Err()).To(Succeed())
		Eventually(spyA.scripts.Load).Should(BeNumerically(">=", spyA.scripts.Load()+2), "a renewal has begun and ended since")
		Expect(server.Client.PTTL(ctx, lease).Result()).To(BeNumerically(">", time.Minute))
		close(gate.opened)
		Eventually(price).Should(Receive(Equal(100)))
		Expect(server.Client.Keys(ctx, "*").Result()).To(ConsistOf(lease))
	})

	DescribeTable("reports a failed load, caches nothing and frees the lease", func(load func(context.Context) error, message string, timeout time.Duration) {
		r := startReplica(connect(server.Addr), db, func(c *config) {
			c.Load = func(ctx context.Context, _ int64) (product, error) { return product{}, load(ctx) }
			c.LoadTimeout = timeout
		})
		Expect(r.price(1001)).Error().To(MatchError(ContainSubstring(message)))
		Expect(r.GetMany(ctx, []int64{1})).Error().To(MatchError(ContainSubstring(message)))
		Eventually(func() int64 { return server.Client.DBSize(ctx).Val() }).WithTimeout(patientLease / 2).Should(BeZero())
	},
		Entry("an error", func(context.Context) error { return errors.New("no connection") }, "no connection", fixture.Patience),
		Entry("a panic", func(context.Context) error { panic("a bug") }, "panicked: a bug", fixture.Patience),
		Entry("a hang", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, "deadline", time.Second),
	)

	It("shows a writer its own write at once, and the others soon", func() {
		for price := range 20 {
			a.warm(1001)
			b.warm(1001)
			Expect(a.change(1001, price)).To(Succeed())
			Expect(a.price(1001)).To(Equal(price))
			Eventually(b.price).WithArguments(int64(1001)).Should(Equal(price)) // Its clock stands, so only a report can tell it.
		}
	})
})
