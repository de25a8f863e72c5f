package mall_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/workload/mall/stock"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

var _ = onEachDatabase("Orders", func(database func() string) {
	var s *site
	BeforeEach(func() { s = newSite(database()) })

	It("need no session, and lower the stock in the database and in Redis", func() {
		shop := s.start()
		id := shop.create(10)
		Expect(shop.order(id, 3).Body).To(MatchJSON(`{"id": 1, "productId": 1001, "qty": 3, "priceCents": 100, "stockLeft": 7, "state": "paid"}`))
		Expect(shop.stock(id)).To(Equal(7))
		Expect(s.value("stock:%d", id)).To(Equal("7"))
		Expect(shop.order(id, 8)).To(hasStatus(409))
		Expect(shop.buy(id, 7).StockLeft).To(BeZero())
		shop.setStock(id, 2)
		Expect(shop.buy(id, 1).StockLeft).To(BeEquivalentTo(1))
	})

	It("sell every unit and no more to a crowd, while Redis is flushed", func() {
		replicas := []*replica{s.start(), s.start()}
		id := replicas[0].create(150)
		answers := together(200, func(i int) answer {
			if i%40 == 39 {
				s.flush()
			}
			return replicas[i%2].order(id, 1)
		})
		Expect(tally(answers)).To(Equal(map[int]int{201: 150, 409: 50}))
		Expect(orderIDs(answers)).To(HaveLen(150))
		Expect(replicas[0].stock(id)).To(BeZero())
	})

	It("are made once for requests with one Idempotency-Key that come together", func() {
		replicas := []*replica{s.start(), s.start()}
		for _, units := range []int{1, 50} {
			id, key := replicas[0].create(units), fmt.Sprint("key ", units)
			answers := together(20, func(i int) answer { return replicas[i%2].with("Idempotency-Key", key).order(id, 1) })
			Expect(tally(answers)).To(Equal(map[int]int{201: 20}))
			Expect(orderIDs(answers)).To(HaveLen(1))
			Expect(replicas[0].stock(id)).To(Equal(units - 1))
		}
	})

	It("refuse an Idempotency-Key that comes again for something else, but not from another session", func() {
		shop := s.start()
		ids := together(6, func(int) int64 { return shop.create(5) })
		keyed := shop.with("Idempotency-Key", "one")
		Expect(tally(together(6, func(i int) answer { return keyed.order(ids[i], 1) }))).To(Equal(map[int]int{201: 1, 422: 5}))
		Expect(keyed.order(ids[0], 2)).To(isProblem(422, "different order"))
		Expect(keyed.withSession().order(ids[0], 2)).To(hasStatus(201))
	})

	It("are visible and payable only to the session that placed them, on any replica", func() {
		a, b := s.start(), s.start()
		id, owner, other := a.create(10), a.withSession(), a.withSession()
		order, guests := owner.buy(id, 2), a.buy(id, 1)
		Expect(order.State).To(Equal(store.Unpaid))
		for _, route := range [][2]string{{"GET", ""}, {"POST", "/pay"}, {"POST", "/cancel"}} {
			Expect(other.call(route[0], "", "/api/orders/%d%s", order.ID, route[1])).To(hasStatus(404))
			Expect(other.call(route[0], "", "/api/orders/%d%s", guests.ID, route[1])).To(hasStatus(404))
			Expect(a.call(route[0], "", "/api/orders/%d%s", order.ID, route[1])).To(hasStatus(401))
		}
		Expect(other.get("/api/orders").Body).To(MatchJSON(`{"items": []}`))
		Expect(decode[store.Order](owner.on(b).get("/api/orders/%d", order.ID), 200)).To(Equal(order))
		for range 2 {
			Expect(decode[store.Order](owner.on(b).call("POST", "", "/api/orders/%d/pay", order.ID), 200).State).To(Equal(store.Paid))
		}
		Expect(owner.call("POST", "", "/api/orders/%d/cancel", order.ID)).To(isProblem(409, "already paid"))
		newer := owner.buy(id, 1)
		Expect(owner.get("/api/orders?limit=1").Body).To(ContainSubstring(`"next":%d`, newer.ID))
		Expect(owner.get("/api/orders?before=%d", newer.ID).Body).To(HavePrefix(`{"items":[{"id":%d,`, order.ID))
	})

	It("end as either paid or cancelled when the two race", func() {
		a, b := s.start(), s.start()
		id, owner, paid := a.create(20), a.withSession(), 0
		for range 20 {
			order := owner.buy(id, 1)
			answers := together(2, func(i int) answer {
				return owner.on([]*replica{a, b}[i]).call("POST", "", "/api/orders/%d/%s", order.ID, []string{"pay", "cancel"}[i])
			})
			Expect(tally(answers)).To(Equal(map[int]int{200: 1, 409: 1}))
			paid += tally(answers[:1])[200]
		}
		Expect(a.stock(id)).To(Equal(20 - paid))
		Expect(s.value("stock:%d", id)).To(Equal(fmt.Sprint(20 - paid)))
	})
}, andPgBouncer)

var _ = Describe("Orders", func() {
	var s *site
	BeforeEach(func() { s = newSite(newPostgres()) })

	It("that wait together are committed together", func() {
		shop := s.start()
		id := shop.create(1000)
		shop.buy(id, 1)
		looked, resume := shop.metric("cache_reads_total"), s.stallWrites()
		answers := meanwhile(func() []answer { return together(100, func(int) answer { return shop.order(id, 1) }) })
		Eventually(shop.metric).WithArguments("cache_reads_total").Should(Equal(looked+100), "each has looked up the product")
		resume()
		Expect(orderIDs(answers())).To(HaveLen(100))
		Expect(shop.queries("place")).To(BeNumerically("<", 30))
	})

	It("are refused without the database once sold out, but for an Idempotency-Key", func() {
		s.importProducts(1, 1)
		shop := s.start()
		s.awaitCached(shop, 1)
		shop.buy(1, 1)
		// However long the spec takes, the gate is not due to read the stock again.
		Expect(s.redis.Client.HIncrBy(ctx, "ledger:{stock:1}", "until", time.Hour.Milliseconds()).Err()).To(Succeed())
		spent := func() []int {
			return []int{shop.queries("place"), shop.queries("stock"), shop.queries("order_ids"), shop.queries("idempotency_key")}
		}
		before, loads := spent(), leasedQueries(shop)
		Expect(tally(together(50, func(int) answer { return shop.order(1, 1) }))).To(Equal(map[int]int{409: 50}))
		Expect(spent()).To(Equal(before))
		Expect(shop.with("Idempotency-Key", "new").order(1, 1)).To(hasStatus(409))
		Expect(spent()).To(Equal(append(before[:3], before[3]+1)))
		Expect(leasedQueries(shop)).To(BeNumerically("<=", loads))
	})

	It("take stock once when the script's reply is lost, and a retry after a flush gets the same order", func() {
		shop, proxy := s.startBehindProxy()
		id := shop.create(2)
		shop.buy(id, 1)
		buyer := shop.with("Idempotency-Key", "the last unit")
		proxy.LoseReply("ledger:{stock:")
		order := buyer.buy(id, 1)
		Eventually(proxy.LostReplies).Should(Equal(1))
		s.flush()
		Expect(buyer.buy(id, 1)).To(Equal(order))
		Expect(shop.order(id, 1)).To(hasStatus(409))
	})

	It("get the units that a replica held when it died", func() {
		shop := s.start()
		id := shop.create(5)
		gate := s.gate(id)
		for range 2 { // A repeated call does not wait for its own hold.
			Expect(gate.Reserve(ctx, id, "of the dead", 5, 1, 6)).To(HaveExactElements(stock.Granted, stock.Contested, stock.SoldOut))
		}
		Expect(s.value("stock:%d", id)).To(Equal("0"))
		Expect(shop.buy(id, 5).StockLeft).To(BeZero())
	})

	DescribeTable("get restocked units at once, though a flush lets an older report of the stock come last",
		func(report func(gate *stock.Gate, old store.Level) error) {
			shop, gate := s.start(), stock.NewGate(s.redis.Client, "stock:")
			id := shop.create(0)
			Expect(gate.Reserve(ctx, id, "of the slow", 1)).Error().To(MatchError(stock.ErrStale))
			old := must(s.store().Stock(ctx, id))
			shop.setStock(id, 5)
			s.flush()
			Expect(report(gate, old)).To(Succeed())
			Expect(shop.buy(id, 5).StockLeft).To(BeZero())
		},
		Entry("from the outbox", func(gate *stock.Gate, old store.Level) error { return gate.Sync(ctx, old) }),
		Entry("from an order or a rebuild", func(gate *stock.Gate, old store.Level) error { return gate.Settle(ctx, "of the slow", old) }),
	)

	It("get restocked units at once, though two replicas were rebuilding the gate", func() {
		shop, gate := s.start(), stock.NewGate(s.redis.Client, "stock:")
		id := shop.create(0)
		Expect(gate.Reserve(ctx, id, "first", 1)).Error().To(MatchError(stock.ErrStale))
		old := must(s.store().Stock(ctx, id))
		shop.setStock(id, 5)
		Expect(gate.Reserve(ctx, id, "second", 6)).Error().To(MatchError(stock.ErrStale))
		Expect(gate.Settle(ctx, "first", old)).To(Succeed())
		Expect(shop.buy(id, 5).StockLeft).To(BeZero())
	})

	It("follow the database when the gate is wrong either way", func() {
		shop := s.start()
		id, db := shop.create(5), s.sql()
		s.gate(id)
		must(db.Exec("UPDATE products SET stock = 0"))
		Expect(shop.order(id, 1)).To(hasStatus(409))
		Expect(s.value("stock:%d", id)).To(Equal("0"))

		must(db.Exec("UPDATE products SET stock = 3, version = 1")) // As if restored from a backup.
		Expect(s.redis.Client.HIncrBy(ctx, fmt.Sprintf("ledger:{stock:%d}", id), "until", -stock.Trust.Milliseconds()).Err()).To(Succeed())
		Expect(shop.buy(id, 1).StockLeft).To(BeEquivalentTo(2))
		Expect(s.value("stock:%d", id)).To(Equal("2"))
	})

	It("are cancelled and restocked once if unpaid, though the queue is lost and a consumer dies holding a job", func() {
		a := s.start()
		id, owner := a.create(20), a.withSession()
		orders := together(10, func(int) store.Order { return owner.buy(id, 2) })
		Expect(s.store().Pay(ctx, orders[0].ID)).To(Succeed())
		must(s.sql().Exec("UPDATE orders SET pay_by = $1 WHERE state = 'unpaid'", time.Now().Add(2*time.Second).UnixMilli()))
		const queue = "queue:delay:{unpaid}"
		Eventually(func() int64 { return s.redis.Client.ZCard(ctx, queue).Val() + int64(a.queries("cancel")) }).ShouldNot(BeZero())
		a.stop()
		Expect(s.redis.Client.Del(ctx, queue).Err()).To(Succeed())
		// A consumer that died after its handler's commit leaves a job whose work is done.
		_, _ = s.store().Cancel(ctx, orders[1].ID) // It may have expired already.
		Expect(s.redis.Client.Do(ctx, "ZADD", queue, 0, orders[1].ID).Err()).To(Succeed())

		b, c := s.start(), s.start()
		Eventually(b.stock).WithArguments(id).Should(Equal(18))
		Eventually(func() int64 { return must(s.redis.Client.ZCard(ctx, queue).Result()) }).Should(BeZero())
		Expect(owner.on(c).call("POST", "", "/api/orders/%d/pay", orders[2].ID)).To(isProblem(409, "already cancelled"))
		Eventually(s.value).WithArguments("stock:%d", id).Should(Equal("18"))
		c.buy(id, 18)
		Expect(b.stock(id)).To(BeZero())
	})

	It("cannot be paid past their time, even before the queue gets to them", func() {
		s.options.PayWithin = time.Millisecond
		shop := s.start()
		id, owner := shop.create(1), shop.withSession()
		order := owner.buy(id, 1)
		time.Sleep(3 * time.Millisecond)
		Expect(owner.call("POST", "", "/api/orders/%d/pay", order.ID)).To(isProblem(409, "already cancelled"))
		Expect(shop.stock(id)).To(Equal(1))
	})
})
