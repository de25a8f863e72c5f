package mall_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/workload/mall/store"
)

var _ = onEachDatabase("The catalogue", func(database func() string) {
	var s *site
	BeforeEach(func() { s = newSite(database()) })

	It("seeds a demo once, so that a restart keeps its prices and stock", func() {
		s.options.Demo = true
		first := s.start()
		Expect(first.get("/api/products/1001").Body).To(Equal(`{"id":1001,"name":"phone case","priceCents":2900}`))
		Expect(first.call("PUT", "", "/api/products/1001/price?priceCents=3900")).To(hasStatus(200))
		first.buy(1001, 7)
		first.stop()
		s.flush()

		second := s.start()
		Expect(second.price(1001)).To(BeEquivalentTo(3900))
		Expect(second.buy(1001, 1).StockLeft).To(BeEquivalentTo(92))
		Expect(second.create(1)).To(BeEquivalentTo(1004))
	})

	It("gives products that are created together ids of their own, and lists them in pages", func() {
		shop := s.start()
		Expect(together(5, func(int) int64 { return shop.create(1) })).To(ConsistOf(int64(1001), int64(1002), int64(1003), int64(1004), int64(1005)))
		type page struct {
			Items []store.Product
			Next  int64
		}
		Expect(decode[page](shop.get("/api/products?limit=3"), 200)).To(And(HaveField("Items", HaveLen(3)), HaveField("Next", int64(1003))))
		Expect(decode[page](shop.get("/api/products?limit=2&after=1003"), 200)).To(And(HaveField("Items", HaveLen(2)), HaveField("Next", BeZero())))
		Expect(decode[page](shop.get("/api/products?ids=1004,7,1002,1004"), 200).Items).To(HaveExactElements(
			HaveField("ID", int64(1004)), HaveField("ID", int64(1002))))
	})

	It("gives each of a crowd of creators, on two replicas, the id of their own product", func() {
		replicas := []*replica{s.start(), s.start()}
		together(250, func(i int) bool {
			shop := replicas[min(i%10, 1)]
			body := fmt.Sprintf(`{"name": "lamp %d", "priceCents": %[1]d, "stock": %[1]d}`, i)
			product := decode[store.Product](shop.admin().call("POST", body, "/api/products"), 201)
			Expect(decode[store.Product](shop.get("/api/products/%d", product.ID), 200)).To(Equal(product))
			Expect(s.value("stock:%d", product.ID)).To(Equal(fmt.Sprint(i)))
			return true
		})
		Expect(s.store().Changes(ctx, false, 0, 1)).To(BeEmpty())
	})

	It("keeps a change in the outbox until Redis has heard of that very one", func() {
		db := s.store()
		levels := must(db.CreateProducts(ctx, []store.NewProduct{{Name: "a"}, {Name: "b"}, {Name: "c"}}))
		_, a, err := db.Set(ctx, levels[0].ProductID, store.Units, 1)
		Expect(err).NotTo(HaveOccurred())
		_, b, err := db.Set(ctx, levels[1].ProductID, store.Units, 2)
		Expect(err).NotTo(HaveOccurred())
		Expect(db.Delivered(ctx, []store.Level{levels[1], levels[0], b})).To(Succeed())
		Expect(db.Changes(ctx, false, 0, 10)).To(HaveExactElements(a, levels[2]))
		Expect(db.ForgetChanges(ctx, time.Now().Add(time.Hour))).To(Succeed())
		Expect(db.Changes(ctx, true, 0, 10)).To(HaveExactElements(a, levels[2]))
	})

	It("serves a product that was inserted in SQL at once, even if another was deleted with it", func() {
		shop, db := s.startOn(at(s.redis.Addr)), s.sql()
		gone := shop.create(1)
		Eventually(shop.metric).WithArguments("bloom_ready").Should(Equal(1))
		must(db.Exec("DELETE FROM products WHERE id = $1", gone))
		must(db.Exec("INSERT INTO products (id, name, price_cents, stock) VALUES (7, 'imported', 100, 1)"))
		Expect(shop.get("/api/products/7")).To(hasStatus(200))
		shop.awaitRedis()
		Expect(s.redis.Client.Del(ctx, "product:7").Err()).To(Succeed())
		Expect(s.start().buy(7, 1).StockLeft).To(BeZero())
	})

	It("shows a price and a name that were changed in SQL, without waiting for the key to expire", func() {
		s.setPolicy(`prefixes: [{prefix: "product:", ttl: {base: 1h}}]`)
		shop, db := s.start(), s.sql()
		id := shop.create(1)
		s.awaitCached(shop, id)
		must(db.Exec("UPDATE products SET price_cents = 250"))
		Eventually(shop.price).WithArguments(id).Should(BeEquivalentTo(250))
		must(db.Exec("UPDATE products SET name = 'torch'"))
		Eventually(shop.body("/api/products/%d", id)).Should(ContainSubstring("torch"))
		Eventually(s.store().Changes).WithArguments(ctx, false, int64(0), 10).Should(BeEmpty())
	})

	It("keeps a name as the text that it is", func() {
		shop, name := s.start(), `<b>'灯'); DROP TABLE products; --"%s $1 مصباح`
		created := shop.admin().call("POST", fmt.Sprintf(`{"name": %q, "priceCents": 0, "stock": 0}`, name), "/api/products")
		Expect(decode[store.Product](shop.get("%s", created.Header.Get("Location")), 200).Name).To(Equal(name))
	})
}, andPgBouncer)

var _ = It("A PostgreSQL role that may only update products changes a price that the shop then shows", func() {
	s := newSite(newPostgres())
	shop := s.start()
	id := shop.create(1)
	s.awaitCached(shop, id)
	must(s.sql().Exec("CREATE ROLE pricing; GRANT UPDATE ON products TO pricing; SET ROLE pricing; UPDATE products SET price_cents = 250; RESET ROLE"))
	Eventually(shop.price).WithArguments(id).Should(BeEquivalentTo(250))
})

var _ = Describe("Products that are created while the database stalls", func() {
	It("wait in batches, of which a full one queues for a connection like any request", func() {
		s := newSite(newPostgres())
		shop := s.start()
		resume := s.stallWrites()
		first := meanwhile(func() int64 { return shop.create(1) })
		Eventually(shop.queries).WithArguments("create_products").Should(Equal(1))
		others := meanwhile(func() []int64 { return together(100, func(int) int64 { return shop.create(1) }) })
		Eventually(shop.queries).WithArguments("create_products").Should(Equal(2))
		resume()
		Expect(others()).To(And(HaveLen(100), Not(ContainElement(first()))))
		Expect(shop.queries("create_products")).To(Equal(2))
	})
})

var _ = Describe("Product reads", func() {
	var s *site
	BeforeEach(func() { s = newSite(newPostgres()) })
	// cache reads a product until Redis holds it, and returns its TTL.
	cache := func(shop *replica, id int64) time.Duration {
		GinkgoHelper()
		s.awaitCached(shop, id)
		return must(s.redis.Client.PTTL(ctx, fmt.Sprint("product:", id)).Result())
	}

	It("are cached as readable JSON, for as long as the policy in force says", func() {
		s.importProducts(1, 1)
		shop := s.start()
		Expect(cache(shop, 1)).To(BeNumerically("~", 325*time.Second, 35*time.Second))
		Expect(s.value("product:1")).To(Equal(`{"id":1,"name":"item 1","priceCents":100}`))

		before := shop.policy.Status()
		s.setPolicy(`prefixes: [{prefix: "product:", ttl: {base: 1h, jitter: 1m}}]`)
		Eventually(shop.policy.Status).ShouldNot(Equal(before))
		shop.setPrice(1, 200)
		Expect(cache(shop, 1)).To(BeNumerically("~", time.Hour, time.Minute))
	})

	It("of a hot product send Redis next to nothing, with a rate limit and view counting on", func() {
		s.importProducts(1, 1)
		s.setPolicy("rateLimits: [{name: ip, requests: 100000000, per: 1m}]")
		shop := s.start()
		cache(shop, 1)
		const reads = 2000
		calls := func() (sum int) {
			stats := must(s.redis.Client.InfoMap(ctx, "commandstats").Result())["Commandstats"]
			for _, command := range []string{"get", "evalsha", "pfadd", "rpush"} {
				calls := 0
				_, _ = fmt.Sscanf(stats["cmdstat_"+command], "calls=%d", &calls) // Absent if it never ran.
				sum += calls
			}
			Expect(sum).NotTo(BeZero())
			return sum
		}
		// The queues poll, and views are pushed, whether or not anybody reads.
		const backgroundPerSecond = 50
		started, before, queries := time.Now(), calls(), leasedQueries(shop)
		for range reads {
			Expect(shop.serve("GET", "", "192.0.2.1:1", "/api/products/1")).To(Equal(200))
		}
		Expect(calls() - before).To(BeNumerically("<", reads/20+backgroundPerSecond*time.Since(started).Seconds()))
		Expect(leasedQueries(shop)).To(BeNumerically("<=", queries))
	})

	It("never show a writer an older price than its own, nor leave one cached, while loads overlap writes", func() {
		s.options.Demo = true // Each load holds the price that it read for 30 ms.
		a, b := s.start(), s.start()
		var done atomic.Bool
		readers := meanwhile(func() []bool {
			return together(4, func(i int) bool {
				for ; !done.Load(); time.Sleep(time.Millisecond) {
					[]*replica{a, b}[i%2].price(1001)
				}
				return true
			})
		})
		defer readers()
		defer done.Store(true)
		for cents := range int64(10) {
			a.setPrice(1001, 5000+cents) // Loads start,
			time.Sleep(10 * time.Millisecond)
			a.setPrice(1001, cents) // and are overtaken.
			Expect(a.price(1001)).To(Equal(cents))
			Expect(s.value("product:1001")).To(Or(BeEmpty(), HaveSuffix(`"priceCents":%d}`, cents)))
		}
		Eventually(b.price).WithArguments(int64(1001)).Should(BeEquivalentTo(9))
	})

	It("share one query under the policy's lease, even if the first caller leaves", func() {
		s.importProducts(1, 1)
		s.setPolicy(`prefixes: [{prefix: "product:", cache: {loadLease: 30s}}]`)
		a, b := s.start(), s.start()
		queries := func() int { return leasedQueries(a, b) }
		before, sent, missed, resume := queries(), a.queries("product"), b.misses(), s.stallProducts()
		leaving, leave := context.WithCancel(ctx)
		first := meanwhile(func() error {
			_, err := httpClient.Do(must(http.NewRequestWithContext(leaving, "GET", a.url+"/api/products/1", nil))) //nolint:bodyclose // It gets none.
			return err
		})
		Eventually(a.queries).WithArguments("product").Should(Equal(sent + 1))
		if queries() > before {
			Expect(s.redis.Client.PTTL(ctx, "product:lease:{product:1}").Result()).To(BeNumerically(">", 3*time.Second), "longer than the default")
		}
		others := meanwhile(func() []answer {
			return together(19, func(i int) answer { return []*replica{a, b}[i%2].get("/api/products/1") })
		})
		Eventually(b.misses).Should(BeNumerically(">", missed))
		leave()
		Expect(first()).To(MatchError(context.Canceled))
		Consistently(queries).Should(BeNumerically("<=", before+1))
		resume()
		Expect(tally(others())).To(Equal(map[int]int{200: 19}))
		Expect(queries()).To(BeNumerically("<=", before+1))
	})

	It("find a product at once whose id was remembered as absent", func() {
		shop := s.start()
		Expect(s.redis.Client.Set(ctx, "product:1001", "__nil__", time.Hour).Err()).To(Succeed())
		Expect(shop.get("/api/products/1001")).To(hasStatus(404))
		Expect(shop.get("/api/products/1001")).To(hasStatus(404))
		Expect(shop.create(1)).To(BeEquivalentTo(1001))
		Expect(shop.get("/api/products/1001")).To(hasStatus(200))
	})

	It("serve every product while the Bloom filter is lost or cut short, and rebuild it", func() {
		s.importProducts(20, 1)
		shop := s.start()
		for i, damage := range [][]any{{"DEL", "bf:product_id"}, {"SET", "bf:product_id", s.value("bf:product_id")[:1000]}} {
			Expect(s.redis.Client.Do(ctx, damage...).Err()).To(Succeed())
			for id := range 10 {
				Expect(shop.get("/api/products/%d", 10*i+id+1)).To(hasStatus(200))
			}
			shop.awaitRedis()
		}
	})
})
