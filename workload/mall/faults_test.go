package mall_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

var _ = Describe("Under faults, the mall", func() {
	var s *site
	BeforeEach(func() { s = newSite(newPostgres()) })
	// warm has each replica read a product until Redis and its own memory hold it.
	warm := func(id int64, replicas ...*replica) {
		for _, r := range replicas {
			Eventually(func() int { r.price(id); return r.metric("cache_reads_total", "local") }).ShouldNot(BeZero())
		}
		s.awaitCached(replicas[0], id)
	}

	It("serves an old price for at most a second on a replica that is cut off from Redis", func() {
		a := s.start()
		b, proxy := s.startBehindProxy()
		id := a.create(1)
		warm(id, a, b)
		proxy.Partition()
		a.setPrice(id, 200)
		time.Sleep(time.Second)
		Expect(b.price(id)).To(BeEquivalentTo(200))
		proxy.Heal()
	})

	It("relays through the others what a replica changes while it is cut off", func() {
		a, proxy := s.startBehindProxy()
		b := s.start()
		id := b.create(0)
		warm(id, b, a)
		Expect(b.order(id, 1)).To(hasStatus(409))
		proxy.Cut()
		a.setPrice(id, 200)
		Expect(a.price(id)).To(BeEquivalentTo(200))
		a.setStock(id, 1)
		created := a.create(1)
		Eventually(b.price).WithArguments(id).Should(BeEquivalentTo(200))
		Eventually(s.value).WithArguments("stock:%d", id).Should(Equal("1"))
		b.buy(id, 1)
		Eventually(b.get).WithArguments("/api/products/%d", created).Should(hasStatus(200))
	})

	It("invalidates a price whose writer died just after the commit", func() {
		shop := s.start()
		id, db := shop.create(1), s.store()
		warm(id, shop)
		_, _, err := db.Set(ctx, id, store.PriceCents, 200)
		Expect(err).NotTo(HaveOccurred())
		Eventually(shop.price).WithArguments(id).Should(BeEquivalentTo(200))

		warm(id, shop)
		shop.stop()
		_, _, err = db.Set(ctx, id, store.PriceCents, 300)
		Expect(err).NotTo(HaveOccurred())
		Expect(s.startOn(at(s.redis.Addr)).price(id)).To(BeEquivalentTo(300), "on the very first read")
	})

	It("never shows the old price that a Redis which was away still holds", func() {
		a, proxy := s.startBehindProxy()
		id := a.create(1)
		old := a.get("/api/products/%d", id).Body
		proxy.Cut()
		a.setPrice(id, 200)
		a.stop() // With it goes all that it remembered of the change.
		Expect(s.redis.Client.Set(ctx, fmt.Sprint("product:", id), old, time.Hour).Err()).To(Succeed())
		b := s.startOn(at(proxy.Addr))
		proxy.Heal()
		Eventually(func() string {
			Expect(b.price(id)).To(BeEquivalentTo(200))
			return s.value("product:%d", id)
		}).Should(ContainSubstring(`"priceCents":200`))
	})

	It("mends a Redis that has lost acknowledged writes, and repeats no order id", func() {
		first := s.start()
		id := first.create(1)
		answers := []answer{first.order(id, 1)}
		warm(id, first)
		Expect(s.redis.Client.Save(ctx).Err()).To(Succeed())
		first.setPrice(id, 200)
		first.setStock(id, 10)
		created := first.create(1)
		answers = append(answers, first.order(id, 1), first.order(id, 1))
		first.stop()
		second := s.start()

		s.redis.Restart() // It loads what was saved: the old price, no stock, an older counter and filter.
		Eventually(func() string {
			Expect(second.get("/api/products/%d", created)).To(hasStatus(200))
			second.price(id)
			return s.value("product:%d", id)
		}).Should(ContainSubstring(`"priceCents":200`))
		Eventually(s.value).WithArguments("stock:%d", id).Should(Equal("8"))
		answers = append(answers, second.order(id, 1), second.order(id, 1))
		Expect(orderIDs(answers)).To(HaveLen(5))
		Expect(second.stock(id)).To(Equal(6))
	})

	It("goes on selling while Redis hangs, and returns to it unaided", func() {
		first := s.start()
		id, owner := first.create(10), first.withSession()
		first.stop()
		s.options.RedisTimeout = 500 * time.Millisecond
		shop, proxy := s.startBehindProxy()
		owner = owner.on(shop)
		proxy.Partition()
		Expect(tally(together(15, func(int) answer { return shop.order(id, 1) }))).To(Equal(map[int]int{201: 10, 409: 5}))
		Eventually(shop.breakerOpen).Should(BeTrue())
		Expect(owner.get("/api/session")).To(And(isProblem(503, "out of use"), HaveField("Header", HaveKey("Retry-After"))))
		shop.setStock(id, 3)
		proxy.Heal()
		shop.awaitRedis()
		Eventually(owner.get).WithArguments("/api/session").Should(hasStatus(200))
		Eventually(s.value).WithArguments("stock:%d", id).Should(Equal("3"))
		Expect(shop.buy(id, 3).StockLeft).To(BeZero())
	})

	It("bounds its queries without Redis, and answers the excess with 503", func() {
		s.importProducts(1000, 1)
		s.setPolicy("mall: {pool: {size: 3, wait: 100ms}}")
		s.redis.Kill()
		shop := s.startOn(at(s.redis.Addr))
		resume := s.stallProducts()
		// One at a time, or they would share a query.
		var reads []func() answer
		Eventually(func() int {
			id := len(reads) + 101
			reads = append(reads, meanwhile(func() answer { return shop.get("/api/products/%d", id) }))
			return shop.queries("product")
		}).Should(Equal(3))
		Expect(together(50, func(i int) answer { return shop.get("/api/products/%d", i+1) })).To(HaveEach(isProblem(503, "busy")))
		Expect(shop.queries("product")).To(Equal(3))
		resume()
		Expect(tally(together(len(reads), func(i int) answer { return reads[i]() }))[200]).To(BeNumerically(">=", 3))
		Eventually(shop.get).WithArguments("/api/products/1").Should(hasStatus(200))
	})

	It("serves what is cached while PostgreSQL is down, and loses no confirmed order to its crash", func() {
		server := fixture.StartPostgres(GinkgoTB())
		s.options.Database = server.NewDatabase()
		s.importProducts(1, 10)
		shop := s.start()
		id, buyer := int64(1), shop.with("Idempotency-Key", "retried")
		warm(id, shop)
		shop.buy(id, 3)
		server.Stop()
		Eventually(shop.body("/api/products/1")).Should(ContainSubstring(`"priceCents":100`))
		Expect(buyer.order(id, 7)).To(And(hasStatus(503), HaveField("Body", Not(ContainSubstring("127.0.0.1")))))
		server.Restart()
		// The pool finds its broken connections one by one, and a buyer is told to repeat an order that gets 503.
		var repeated answer
		Eventually(func() answer { repeated = buyer.order(id, 7); return repeated }).ShouldNot(hasStatus(503))
		Expect(repeated).To(hasStatus(201))
		Expect(shop.stock(id)).To(BeZero())
	})

	It("keeps Redis in use when a product's keys hold something else", func() {
		shop := s.start()
		for _, key := range []string{"product:1001", "stock:1001", "ledger:{stock:1001}"} {
			Expect(s.redis.Client.RPush(ctx, key, "stray").Err()).To(Succeed())
		}
		shop.buy(shop.create(2), 1)
		Expect(shop.breakerOpen()).To(BeFalse())
		Expect(s.value("stock:1001")).To(Equal("1"))
	})

	It("works where INFO and CLIENT are blocked", func() {
		Expect(s.redis.Client.Do(ctx, "ACL", "SETUSER", "default", "-info", "-client").Err()).To(Succeed())
		shop := s.start()
		id := shop.create(2)
		shop.buy(id, 1)
		Expect(s.value("stock:%d", id)).To(Equal("1"))
	})
})
