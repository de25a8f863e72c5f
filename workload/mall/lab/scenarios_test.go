package lab_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

type (
	penetration struct {
		Reads   []struct{ Tier string }
		Queries int
		Marker  string
	}
	stampede  struct{ Reads, Queries []any }
	avalanche struct {
		Base, Jitter float64
		TTLs         []float64
	}
	race   struct{ Sold, Left int }
	flood  struct{ Passed, Refused int }
	bigKey struct {
		Keys, Limit    int
		Total, Largest struct{ Fields, Bytes int }
	}
	hotKey struct {
		Tiers map[string]int
		Keys  []struct {
			Key      string
			Requests int
			Hot      bool
		}
	}
)

// expectations holds what each side of each scenario must show.
var expectations = map[string]func(*shop){
	"penetration": func(s *shop) {
		Expect(play[penetration](s, "penetration", "true").Result).To(And(HaveField("Queries", 100), HaveField("Marker", "")))
		Expect(play[penetration](s, "penetration", "false").Result).To(And(
			HaveField("Reads", HaveLen(100)), HaveField("Queries", 1), HaveField("Marker", "__nil__")))
	},
	"stampede": func(s *shop) {
		Expect(play[stampede](s, "stampede", "true").Result.Queries).To(HaveLen(20))
		Expect(play[stampede](s, "stampede", "false").Result).To(And(HaveField("Reads", HaveLen(20)), HaveField("Queries", HaveLen(1))))
	},
	"avalanche": func(s *shop) {
		Expect(play[avalanche](s, "avalanche", "true").Result.TTLs).To(And(HaveLen(20), HaveEach(BeNumerically("~", 290, 10))))
		ttls := play[avalanche](s, "avalanche", "false").Result.TTLs
		Expect(ttls).To(HaveEach(BeNumerically("~", 320, 40)))
		Expect(slices.Max(ttls) - slices.Min(ttls)).To(BeNumerically(">", 20))
	},
	"overselling": func(s *shop) {
		Expect(play[race](s, "stock/race", "true").Result).To(Equal(race{Sold: 20, Left: 9}))
		Expect(play[race](s, "stock/race", "false").Result).To(Equal(race{Sold: 10, Left: 0}))
	},
	"rate limit": func(s *shop) {
		Expect(play[flood](s, "rate-limit", "true").Result).To(Equal(flood{70, 0}))
		Expect(play[flood](s, "rate-limit", "false").Result).To(Equal(flood{60, 10}))
	},
	"big key": func(s *shop) {
		one, many := play[bigKey](s, "big-key", "true").Result, play[bigKey](s, "big-key", "false").Result
		Expect([]int{one.Keys, one.Largest.Fields, many.Keys, many.Largest.Fields, many.Total.Fields}).To(Equal([]int{1, 20_000, 200, 100, 20_000}))
		Expect(one.Limit).To(Equal(1000))
		Expect(one.Largest.Bytes).To(BeNumerically(">", 100*many.Largest.Bytes))
		Expect(many.Largest.Bytes).To(BeNumerically(">", 1000))
	},
	"hot key": func(s *shop) {
		naive := play[hotKey](s, "hot", "true").Result
		Expect(naive.Keys).To(HaveLen(5))
		Expect(naive.Keys[0]).To(And(HaveField("Key", HaveSuffix(":hot:1")), HaveField("Requests", 500), HaveField("Hot", true)))
		Expect(naive.Keys[1:]).To(HaveEach(And(HaveField("Requests", 5), HaveField("Hot", false))))
		Expect(play[hotKey](s, "hot", "false").Result).To(And(
			HaveField("Tiers", map[string]int{"redis": 1, "local": 499}), HaveField("Keys", And(HaveLen(5), HaveEach(HaveField("Requests", 1))))))
	},
}

var _ = Describe("The scenarios", func() {
	DescribeTable("show each failure and its cure", func(start func() *shop) {
		s := start()
		for name, expect := range expectations {
			By(name)
			expect(s)
		}
	},
		Entry("on a Cluster", func() *shop { return startShop(at(fixture.StartCluster(GinkgoTB()).Addrs()[0])) }),
		Entry("behind Sentinel, with a password", func() *shop {
			settings := at(fixture.StartSentinel(GinkgoTB(), fixture.RedisConfig{Password: "hunter2"}, fixture.RedisConfig{}).Sentinel.Addr)
			settings.MasterName, settings.Password = fixture.MasterName, "hunter2"
			return startShop(settings)
		}),
		Entry("on Redis 6 and PostgreSQL", func() *shop {
			return startShopOn(fixture.StartPostgres(GinkgoTB()).NewDatabase(), at(fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: fixture.Redis6}).Addr))
		}),
	)

	Context("on one server", func() {
		var server *fixture.Redis
		var s *shop
		BeforeEach(func() {
			server = startRedis()
			s = startShop(at(server.Addr))
		})

		It("disturb neither each other nor the shop, and leave only what a scan accepts or unlinks", func(ctx SpecContext) {
			for _, expect := range expectations {
				var both sync.WaitGroup
				for range 2 {
					both.Go(func() { defer GinkgoRecover(); expect(s) })
				}
				both.Wait()
			}
			var left struct{ Stock int }
			Expect(s.call(http.MethodGet, "/api/products/1001/stock", "", &left)).To(Equal(http.StatusOK))
			Expect(left.Stock).To(Equal(100))
			for _, key := range server.Client.Keys(ctx, "*").Val() {
				Expect(server.Client.PTTL(ctx, key).Val()).NotTo(BeEquivalentTo(-1), key)
			}
			Eventually(func() string { return server.Client.ClientList(ctx).Val() }).ShouldNot(ContainSubstring("cmd=monitor"))
			found := scan(ctx, server, keyspace.Options{})
			Expect(found.Unlinked).To(BeEquivalentTo(1))
			Expect(report.Judge(found).Reason).To(Equal(v1alpha1.ReasonCompliant))
			var state struct{ HashTTL, Parts float64 }
			s.call(http.MethodGet, "/api/scenarios/big-key", "", &state)
			Expect([]float64{state.HashTTL, state.Parts}).To(Equal([]float64{0, 200}))
		})

		It("end in an unlink of the big hash, however often it is written within the hour", func(ctx SpecContext) {
			var options keyspace.Options
			options.SaveLedger = func(_ context.Context, ledger v1alpha1.Ledger) error { options.Ledger = ledger; return nil }
			for run := range 15 {
				play[bigKey](s, "big-key", "true")
				Expect(scan(ctx, server, options).Unlinked).To(BeEquivalentTo(1), "run %d", run+1)
			}
		})

		DescribeTable("suggest a command that shows their result", func(ctx SpecContext, scenario, naive, reply string) {
			var command []any
			for _, word := range strings.Fields(play[any](s, scenario, naive).Check[0])[1:] {
				command = append(command, word)
			}
			Expect(fmt.Sprint(must(server.Client.Do(ctx, command...).Result()))).To(MatchRegexp(reply))
		},
			Entry(nil, "penetration", "false", "^__nil__$"), Entry(nil, "stampede", "false", "phone case"), Entry(nil, "avalanche", "false", `^[23]\d\d$`),
			Entry(nil, "stock/race", "false", "^0$"), Entry(nil, "rate-limit", "false", "^60$"), Entry(nil, "big-key", "true", "^20000$"), Entry(nil, "hot", "true", "phone case"),
		)

		It("follow a change of the policy's jitter", func() {
			changed := strings.Replace(string(must(os.ReadFile(s.policyFile))), "base: 5m, jitter: 1m", "base: 1h, jitter: 0s", 1)
			before := s.policy.Status().Hash
			Expect(os.WriteFile(s.policyFile, []byte(changed), 0o644)).To(Succeed())
			Eventually(s.policy.Status).ShouldNot(HaveField("Hash", before))
			Expect(play[avalanche](s, "avalanche", "false").Result).To(And(
				HaveField("Base", 3600.0), HaveField("Jitter", 0.0), HaveField("TTLs", HaveEach(BeNumerically("~", 3590, 10)))))
		})

		It("let the page watch products without spending the visitor's rate limit", func() {
			for range 70 {
				Expect(s.call(http.MethodGet, "/api/scenarios/products", "", new(any))).NotTo(Equal(http.StatusTooManyRequests))
				Expect(s.call(http.MethodGet, "/api/scenarios/products/1001", "", new(any))).To(Equal(http.StatusOK))
			}
			Expect(s.call(http.MethodGet, "/api/products/1001", "", new(any))).To(Equal(http.StatusOK))
		})

		It("refuse bad requests with the cause", func() {
			for _, bad := range []struct {
				method, path string
				status       int
				cause        string
			}{
				{http.MethodPost, "stampede?naive=yes", 400, "true or false"},
				{http.MethodPost, "stampede?naive=true&n=1000000", 400, "the only parameter"},
				{http.MethodGet, "products/x", 400, "whole number"},
				{http.MethodGet, "products/7", 404, "no product 7"},
			} {
				var problem answer[any]
				Expect(s.call(bad.method, "/api/scenarios/"+bad.path, "", &problem)).To(Equal(bad.status))
				Expect(problem.Detail).To(ContainSubstring(bad.cause))
			}
		})

		It("give no result when a cache did without Redis", func(ctx SpecContext) {
			Expect(server.Client.Do(ctx, "ACL", "SETUSER", "default", "-@scripting").Err()).To(Succeed())
			var problem answer[any]
			Expect(s.call(http.MethodPost, "/api/scenarios/stampede", "", &problem)).To(Equal(http.StatusServiceUnavailable))
			Expect(problem.Detail).To(ContainSubstring("the cache did without Redis"))
		})

		It("name a command that Redis refuses, and give no result without Redis", func(ctx SpecContext) {
			Expect(server.Client.Do(ctx, "ACL", "SETUSER", "default", "-monitor").Err()).To(Succeed())
			var problem answer[any]
			Expect(s.call(http.MethodPost, "/api/scenarios/hot", "", &problem)).To(Equal(http.StatusBadGateway))
			Expect(problem.Detail).To(ContainSubstring("needs MONITOR"))
			server.Kill()
			Expect(s.call(http.MethodPost, "/api/scenarios/rate-limit", "", &problem)).To(Equal(http.StatusServiceUnavailable))
			Expect(problem.Detail).NotTo(ContainSubstring(server.Addr))
		})
	})
})
