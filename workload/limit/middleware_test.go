package limit_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/limit"
)

var _ = Describe("Middleware", func() {
	const ann, bob = "192.0.2.1:4000", "192.0.2.2:4000"
	var server *fixture.Redis
	BeforeEach(func() { server = startRedis() })

	It("refuses exactly 10 of 70 requests over a limit of 60, whatever X-Forwarded-For says", func(ctx SpecContext) {
		r := newReplica(server.Client, limit.Rule{Name: "ip", Requests: 60, Per: time.Minute, Algorithm: limit.FixedWindow})
		for i := range 70 {
			response := r.get("/", ann, "X-Forwarded-For", fmt.Sprintf("198.51.100.%d", i))
			Expect(response.Header().Get("RateLimit-Policy")).To(Equal(`"ip";q=60;w=60`))
			Expect(response.Header().Get("RateLimit")).To(MatchRegexp(`^"ip";r=%d;t=[1-9]\d?$`, max(59-i, 0)))
			if i < 60 {
				Expect(response).To(HaveHTTPStatus(http.StatusOK))
				Expect(response.Header()).NotTo(HaveKey("Retry-After"))
				continue
			}
			Expect(response).To(HaveHTTPStatus(http.StatusTooManyRequests))
			Expect(strconv.Atoi(response.Header().Get("Retry-After"))).To(And(BeNumerically(">=", 1), BeNumerically("<=", 60)))
			Expect(response.Header().Get("Content-Type")).To(Equal("application/problem+json"))
			var problem map[string]any
			Expect(json.Unmarshal(response.Body.Bytes(), &problem)).To(Succeed())
			Expect(problem).To(HaveKeyWithValue("status", 429.0))
			Expect(problem).To(HaveKeyWithValue("detail", ContainSubstring(`"ip" allows 60 requests in 60 s`)))
		}
		Expect(server.Client.Keys(ctx, "*").Val()).To(ConsistOf("rate:ip:192.0.2.1"))
		Expect(server.Client.HGet(ctx, "rate:ip:192.0.2.1", "used").Val()).To(Equal("60"))
		Expect(server.Client.PTTL(ctx, "rate:ip:192.0.2.1").Val()).To(And(BeNumerically(">", 0), BeNumerically("<=", time.Minute)))
		Expect(r.metric("requests_total", "ip", "allowed")).To(Equal(60.0))
		Expect(r.metric("requests_total", "ip", "refused")).To(Equal(10.0))
	})

	It("limits two clients behind a trusted proxy apart", func() {
		r := newReplicaWith(server.Client, limit.Options{
			Rules: []limit.Rule{{Name: "ip", Requests: 1, Per: time.Hour}}, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
		})
		Expect(r.get("/", "10.0.0.1:1", "X-Forwarded-For", "192.0.2.1").Code).To(Equal(200))
		Expect(r.get("/", "10.0.0.1:1", "X-Forwarded-For", "192.0.2.2").Code).To(Equal(200))
		Expect(r.get("/", "10.0.0.2:1", "X-Forwarded-For", "192.0.2.3, 192.0.2.1").Code).To(Equal(429))
	})

	It("counts an IPv6 /64 as one client", func(ctx SpecContext) {
		r := newReplica(server.Client, limit.Rule{Name: "ip", Requests: 1, Per: time.Hour})
		Expect(r.get("/", "[2001:db8::1]:1")).To(And(HaveHTTPStatus(200), HaveHTTPHeaderWithValue("RateLimit", `"ip";r=0;t=3600`)))
		Expect(r.get("/", "[2001:db8::2]:1").Code).To(Equal(429))
		Expect(r.get("/", "[2001:db8:0:1::1]:1").Code).To(Equal(200))
		Expect(server.Client.Keys(ctx, "*").Val()).To(ConsistOf("rate:ip:2001:db8::/64", "rate:ip:2001:db8:0:1::/64"))
	})

	It("tells clients apart by a header, keeps its value out of Redis, and counts those without it by address", func(ctx SpecContext) {
		r := newReplica(server.Client, limit.Rule{Name: "key", Requests: 1, Per: time.Hour, By: limit.ByHeader, Header: "x-api-key"})
		long := strings.Repeat("secret", 10_000)
		Expect([]int{
			r.get("/", ann, "X-Api-Key", long).Code, r.get("/", bob, "X-Api-Key", long).Code,
			r.get("/", ann, "X-Api-Key", "192.0.2.2").Code,
			r.get("/", bob).Code, r.get("/", bob, "X-Api-Key", "").Code,
		}).To(Equal([]int{200, 429, 200, 200, 429}))
		hashed := MatchRegexp(`^rate:key:[0-9a-f]{32}$`)
		Expect(server.Client.Keys(ctx, "*").Val()).To(ConsistOf(hashed, hashed, "rate:key:192.0.2.2"))
	})

	DescribeTable("matches whole path segments", func(rulePath, requested string, limited bool) {
		r := newReplica(server.Client, limit.Rule{Name: "ip", Paths: []string{"/other", rulePath}, Requests: 1, Per: time.Hour})
		_, described := r.get(requested, ann).Header()["Ratelimit"]
		Expect(described).To(Equal(limited))
	},
		Entry(nil, "/api/products", "/api/products", true),
		Entry(nil, "/api/products", "/api/products/1?x=1", true),
		Entry(nil, "/api/products/", "/api/products", true),
		Entry(nil, "/", "/anything", true),
		Entry(nil, "/api/products", "//api/./products", true),
		Entry(nil, "/api/products", "/api/%70roducts", true),
		Entry(nil, "/api/products", "/api/products/%2e%2e", true),
		Entry(nil, "/api/products", "/api/products-old", false),
		Entry(nil, "/api/products", "/api", false),
	)

	It("does not let a client over its own limit drain a shared one", func() {
		r := newReplica(server.Client,
			limit.Rule{Name: "all", Requests: 5, Per: time.Hour, By: limit.ByGlobal}, limit.Rule{Name: "ip", Requests: 3, Per: time.Hour})
		for range 50 {
			r.get("/", ann)
		}
		Expect(r.get("/", bob).Header().Get("RateLimit")).To(HavePrefix(`"all";r=1;`))
		Expect([]int{r.get("/", bob).Code, r.get("/", bob).Code}).To(Equal([]int{200, 429}))
	})

	It("charges no rule for a request that another refuses", func(ctx SpecContext) {
		rules := []limit.Rule{{Name: "wide", Requests: 10, Per: time.Hour}, {Name: "narrow", Paths: []string{"/orders"}, Requests: 1, Per: time.Hour}}
		a, b := newReplica(server.Client, rules...), newReplica(server.Client, rules...)
		Expect(a.get("/orders", ann).Code).To(Equal(200))
		for range 20 {
			Expect(b.get("/orders", ann).Code).To(Equal(429))
		}
		Eventually(func() string { return server.Client.HGet(ctx, "rate:wide:192.0.2.1", "used").Val() }).Should(Equal("1"))
	})
})

var _ = Describe("Options", func() {
	DescribeTable("are refused with the cause, and the old ones stay", func(spoil func(*limit.Options), cause string) {
		good := limit.Rule{Name: "r", Requests: 1, Per: time.Hour}
		r, bad := newReplica(startRedis().Client, good), limit.Options{Rules: []limit.Rule{good}}
		bad.Rules[0].Requests = 5
		spoil(&bad)
		Expect(limit.New(nil, bad)).Error().To(MatchError(ContainSubstring(cause)))
		Expect(r.Update(bad)).To(MatchError(ContainSubstring(cause)))
		Expect(r.admits(3)).To(Equal(1))
	},
		Entry("a name with a colon", func(o *limit.Options) { o.Rules[0].Name = "a:b" }, "the name must be"),
		Entry("no requests", func(o *limit.Options) { o.Rules[0].Requests = 0 }, "Requests is 0"),
		Entry("no period", func(o *limit.Options) { o.Rules[0].Per = 0 }, "Per is 0s"),
		Entry("an unknown algorithm", func(o *limit.Options) { o.Rules[0].Algorithm = 7 }, "the algorithm"),
		Entry("ByHeader with no header", func(o *limit.Options) { o.Rules[0].By = limit.ByHeader }, "set both or neither"),
		Entry("a wildcard", func(o *limit.Options) { o.Rules[0].Paths = []string{"/api/*"} }, "no wildcard"),
		Entry("a repeated name", func(o *limit.Options) { o.Rules = append(o.Rules, o.Rules[0]) }, "two rules"),
		Entry("an empty prefix", func(o *limit.Options) { o.TrustedProxies = []netip.Prefix{{}} }, "TrustedProxies[0]"),
	)

	It("make an unknown rule an error of Allow", func() {
		Expect(newReplica(nil).Allow("r", "ann")).Error().To(MatchError(ContainSubstring(`no rule is named "r"`)))
	})
})
