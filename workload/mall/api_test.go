package mall_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The API", Ordered, ContinueOnFailure, func() {
	var shop *replica
	var buyer *visitor
	BeforeAll(func() {
		shop = newSite(sqliteFile()).start()
		Expect(shop.create(5)).To(BeEquivalentTo(1001))
		buyer = shop.withSession().admin()
	})

	It("serves a valid OpenAPI document", func() {
		Expect(openAPI().Validate(ctx)).To(Succeed())
		Expect(shop.get("/api/openapi.yaml").Body).To(HavePrefix("openapi: 3"))
	})

	DescribeTable("refuses bad input, names the cause and changes nothing",
		func(method, path, body string, status int, cause string) {
			Expect(buyer.call(method, body, "%s", path)).To(isProblem(status, cause))
			Expect(shop.get("/api/products").Body).To(MatchJSON(`{"items": [{"id": 1001, "name": "lamp", "priceCents": 100}]}`))
			Expect(shop.stock(1001)).To(Equal(5))
			Expect(buyer.get("/api/session").Body).To(ContainSubstring(`"name":"","cart":[],"favourites":[]`))
		},
		func(method, path, body string, _ int, _ string) string {
			return fmt.Sprintf("%s %.60s %.60q", method, path, body)
		},
		Entry(nil, "POST", "/api/orders", `{"productId": 1001, "qty": -5}`, 400, "qty must be a whole number from 1 to 1000000, not -5"),
		Entry(nil, "POST", "/api/orders", `{"productId": 1001, "qty": 0}`, 400, "qty"),
		Entry(nil, "POST", "/api/orders", `{"productId": 1001, "qty": 1.5}`, 400, "not 1.5"),
		Entry(nil, "POST", "/api/orders", `{"productId": 1001, "qty": "1"}`, 400, "qty"),
		Entry(nil, "POST", "/api/orders", `{"productId": 1001, "qty": 18446744073709551617}`, 400, "qty"),
		Entry(nil, "POST", "/api/orders", `{"productId": 1001}`, 400, "qty is missing"),
		Entry(nil, "POST", "/api/orders", `{"productId": null, "qty": 1}`, 400, "productId"),
		Entry(nil, "POST", "/api/orders", `{"productId": 1001, "quantity": 1}`, 400, `\"quantity\" is unknown`),
		Entry(nil, "POST", "/api/orders", `{"productId": 1001, "qty": 1} {}`, 400, "one JSON object"),
		Entry(nil, "POST", "/api/orders", ``, 400, "one JSON object"),
		Entry(nil, "POST", "/api/orders", strings.Repeat(" ", 20_000), 413, "16384 bytes"),
		Entry(nil, "POST", "/api/orders", `{"productId": 7, "qty": 1}`, 404, "no product 7"),
		Entry(nil, "POST", "/api/orders", `{"productId": 1001, "qty": 6}`, 409, "not enough units"),
		Entry(nil, "PUT", "/api/products/1001/price?priceCents=-1", ``, 400, "priceCents must be"),
		Entry(nil, "PUT", "/api/products/1001/price?priceCents=1&priceCents=2", ``, 400, "priceCents must be"),
		Entry(nil, "PUT", "/api/products/1001/price?price=1", ``, 400, "give priceCents"),
		Entry(nil, "PUT", "/api/products/1001/price?priceCents=1&x=%zz", ``, 400, "query"),
		Entry(nil, "PUT", "/api/products/1001/price", ``, 400, "priceCents is missing"),
		Entry(nil, "PUT", "/api/products/7/price?priceCents=1", ``, 404, "no product 7"),
		Entry(nil, "PUT", "/api/products/1001/stock", `{"stock": -1}`, 400, "stock must be"),
		Entry(nil, "PUT", "/api/products/1001/stock", `{}`, 400, "stock is missing"),
		Entry(nil, "PUT", "/api/products/7/stock", `{"stock": 1}`, 404, "no product 7"),
		Entry(nil, "POST", "/api/products", `{"name": " ", "priceCents": 1, "stock": 1}`, 400, "name must be"),
		Entry(nil, "POST", "/api/products", `{"name": "a\u0000", "priceCents": 1, "stock": 1}`, 400, "control characters"),
		Entry(nil, "POST", "/api/products", "{\"name\": \"\xff\", \"priceCents\": 1, \"stock\": 1}", 400, "UTF-8"),
		Entry(nil, "POST", "/api/products", `{"name": "`+strings.Repeat("灯", 201)+`", "priceCents": 1, "stock": 1}`, 400, "200 characters"),
		Entry(nil, "GET", "/api/products/lamp", ``, 400, "whole number, not lamp"),
		Entry(nil, "GET", "/api/products/9223372036854775808", ``, 400, "to 9223372036854775807"),
		Entry(nil, "GET", "/api/products/7/stock", ``, 404, "no product 7"),
		Entry(nil, "GET", "/api/products?limit=101", ``, 400, "limit must be"),
		Entry(nil, "GET", "/api/products?ids=1&limit=1", ``, 400, "cannot be given with"),
		Entry(nil, "GET", "/api/products?ids=1,x", ``, 400, "ids"),
		Entry(nil, "GET", "/api/products?ids="+strings.Repeat("1,", 100)+"1", ``, 400, "at most 100"),
		Entry(nil, "PUT", "/api/session/cart/1001", `{"qty": 0}`, 400, "qty must be"),
		Entry(nil, "PUT", "/api/session/cart/7", `{"qty": 1}`, 404, "no product 7"),
		Entry(nil, "PUT", "/api/session/favourites/7", ``, 404, "no product 7"),
		Entry(nil, "PUT", "/api/session/profile", `{"name": 5}`, 400, "name must be"),
		Entry(nil, "DELETE", "/api/products/1001", ``, 405, "takes GET"),
		Entry(nil, "GET", "/api/nothing", ``, 404, "no such route"),
		Entry(nil, "POST", "/api/scenarios/stampede", ``, 404, "no such route"),
	)

	It("refuses an Idempotency-Key that is empty or too long", func() {
		Expect(shop.with("Idempotency-Key", "").order(1001, 1)).To(isProblem(400, "Idempotency-Key"))
		Expect(shop.with("Idempotency-Key", strings.Repeat("k", 256)).order(1001, 1)).To(isProblem(400, "Idempotency-Key"))
	})

	It("keeps the admin routes from those without the token", func() {
		for _, stranger := range []*visitor{shop.visitor, shop.with("Authorization", "Bearer wrong"), shop.with("Authorization", "Basic "+adminToken)} {
			Expect(stranger.call("POST", `{"name": "x", "priceCents": 1, "stock": 1}`, "/api/products")).To(isProblem(401, "Bearer"))
			Expect(stranger.call("PUT", "", "/api/products/1001/price?priceCents=1")).To(isProblem(401, "Bearer"))
			Expect(stranger.call("PUT", `{"stock": 1}`, "/api/products/1001/stock")).To(isProblem(401, "Bearer"))
		}
	})

	It("closes the admin routes if no token is set", func() {
		s := newSite(sqliteFile())
		s.options.AdminToken = ""
		Expect(s.start().with("Authorization", "Bearer ").call("PUT", "", "/api/products/1/price?priceCents=1")).To(hasStatus(401))
	})

	It("refuses changes that a page of another origin asks for", func() {
		Expect(buyer.with("Sec-Fetch-Site", "cross-site").order(1001, 1)).To(isProblem(403, "another origin"))
		Expect(shop.stock(1001)).To(Equal(5))
	})
})

var _ = Describe("Rate limits", func() {
	const sixtyAnHour = "rateLimits: [{name: ip, paths: [/api/products], requests: 60, per: 1h, algorithm: FixedWindow}]"
	var s *site
	BeforeEach(func() { s = newSite(sqliteFile()) })
	flood := func(count int, from func(i int) *visitor) map[int]int {
		answers := make([]answer, count)
		for i := range answers {
			answers[i] = from(i).get("/api/products")
		}
		return tally(answers)
	}

	It("hold over all replicas, whatever X-Forwarded-For claims", func() {
		s.setPolicy(sixtyAnHour)
		replicas := []*replica{s.startOn(at(s.redis.Addr)), s.startOn(at(s.redis.Addr))}
		Expect(flood(70, func(i int) *visitor {
			return replicas[i%2].with("X-Forwarded-For", fmt.Sprintf("192.0.2.%d", i))
		})).To(Equal(map[int]int{200: 60, 429: 10}))
		Expect(replicas[0].get("/api/products/1").Header).To(HaveKey("Retry-After"))
		Expect(replicas[0].get("/api/visitors")).To(hasStatus(200))
	})

	It("tell apart two clients behind a trusted proxy", func() {
		s.setPolicy(sixtyAnHour + ", mall: {trustedProxies: [127.0.0.1/32]}")
		shop := s.startOn(at(s.redis.Addr))
		Expect(flood(130, func(i int) *visitor {
			return shop.with("X-Forwarded-For", fmt.Sprintf("192.0.2.%d", i%2))
		})).To(Equal(map[int]int{200: 120, 429: 10}))
	})

	It("hold in each replica while Redis is down", func() {
		s.setPolicy(sixtyAnHour)
		s.redis.Kill()
		shop := s.startOn(at(s.redis.Addr))
		Expect(flood(70, func(int) *visitor { return shop.visitor })).To(Equal(map[int]int{200: 60, 429: 10}))
	})
})
