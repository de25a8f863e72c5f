package mall_test

import (
	"log/slog"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/mall/catalog"
	"cacheguard.dev/cacheguard/workload/mall/sales"
	"cacheguard.dev/cacheguard/workload/mall/session"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

type page[T any] struct{ Items []T }

// latestOrders returns the ids of the latest sales, newest first.
func (v *visitor) latestOrders() (ids []int64) {
	for _, sale := range decode[page[sales.Sale]](v.get("/api/sales/latest"), 200).Items {
		ids = append(ids, sale.OrderID)
	}
	return ids
}

var _ = onEachDatabase("What the released mall stored", func(database func() string) {
	var s *site
	var was recording
	BeforeEach(func() {
		s = newSite(database())
		s.setPolicy(releasedPolicy)
		was = s.restoreReleased()
	})
	order := func(id, productID, qty, priceCents int64, state store.State) OmegaMatcher {
		return And(HaveField("ID", id), HaveField("ProductID", productID), HaveField("Qty", qty), HaveField("PriceCents", priceCents), HaveField("State", state))
	}

	It("keeps its products, stock and orders, and its queues are worked off", func() {
		shop := s.start()
		shopper := shop.with("Cookie", was.Cookie)
		Expect(decode[page[store.Product]](shop.get("/api/products"), 200).Items).To(Equal([]store.Product{
			{ID: lamp, Name: "lamp", PriceCents: 100}, {ID: torch, Name: "lamp", PriceCents: 250}, {ID: soldOut, Name: "lamp", PriceCents: 100},
		}))
		Eventually(shop.stock).WithArguments(torch).Should(Equal(15), "the overdue order is restocked")
		Eventually(func() int64 { return s.redis.Client.ZCard(ctx, "queue:delay:{unpaid}").Val() }).Should(BeZero())
		Expect(decode[page[store.Order]](shopper.get("/api/orders"), 200).Items).To(ConsistOf(
			order(was.Paid, torch, 5, 250, store.Paid), order(was.Cancelled, lamp, 2, 100, store.Cancelled),
			order(was.Unpaid, lamp, 3, 100, store.Unpaid), order(was.Overdue, torch, 7, 250, store.Cancelled)))
		Eventually(shop.latestOrders).Should(ConsistOf(was.Queued, was.Paid, was.Guest))
		for _, id := range []int64{lamp, torch} {
			Eventually(shop.body("/api/products/%d/views", id)).Should(MatchJSON(`{"views": 1}`))
		}

		Expect(shopper.call("POST", "", "/api/orders/%d/pay", was.Unpaid)).To(hasStatus(200))
		Expect(shop.with("Idempotency-Key", guestKey).buy(lamp, 1).ID).To(Equal(was.Guest))
		Expect(shop.order(lamp, 6)).To(hasStatus(409))
		Expect(shop.order(soldOut, 1)).To(hasStatus(409))
		Expect(shop.buy(lamp, 5)).To(And(HaveField("ID", BeNumerically("~", was.Overdue+5, 4)), HaveField("StockLeft", BeZero())), "ids go on in the same block")
		Eventually(shop.body("/api/sales/top")).Should(MatchJSON(`{"items": [{"rank": 1, "productId": 1001, "units": 10}, {"rank": 2, "productId": 1002, "units": 5}]}`))
		Expect(shop.create(1)).To(Equal(soldOut + 1))
	})

	It("keeps its session, visitors, rate limit and Bloom filter", func() {
		shop := s.start()
		Expect(shop.metric("bloom_rebuilds_total")).To(BeZero())
		shopper := shop.with("Cookie", was.Cookie)
		Expect(decode[session.Contents](shopper.get("/api/session"), 200)).To(And(
			HaveField("Name", "Zoë"), HaveField("Cart", []session.Line{{ProductID: torch, Qty: 4}}), HaveField("Favourites", []int64{soldOut}),
			HaveField("CheckIns.Streak", 1), HaveField("CheckIns.Total", 1)))
		Expect(decode[struct{ SevenDays int }](shop.get("/api/visitors"), 200).SevenDays).To(Equal(1))
		Expect(shopper.call("POST", "", "/api/session/check-in")).To(hasStatus(200))
		Expect(shopper.call("POST", "", "/api/session/check-in")).To(hasStatus(429))
	})

	It("is read from Redis as it is: a cached product, and the ids in the filter", func() {
		must(s.sql().Exec("UPDATE products SET name = 'from the database'")) // No mall runs that would tell Redis.
		products := must(catalog.New(s.redis.Client, catalog.Config{
			Store: s.store(), RedisTimeout: fixture.Patience, Logger: slog.New(slog.NewTextHandler(GinkgoWriter, nil)),
		}))
		DeferCleanup(products.Close)
		lookUp := func(id int64) (catalog.Document, error) {
			document, _, err := products.Lookup(ctx, id)
			return document, err
		}
		Eventually(lookUp).WithArguments(torch).Should(MatchJSON(`{"id": 1002, "name": "lamp", "priceCents": 250}`))
		absent := int64(0)
		Eventually(func() cache.Tier { absent--; _, tier, _ := products.Lookup(ctx, absent); return tier }).Should(Equal(cache.TierFilter))
		Expect(lookUp(soldOut)).To(ContainSubstring("from the database"), "the filter lets it pass")
	})
}, andPgBouncer)
