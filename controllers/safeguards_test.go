package controllers_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

var _ = Describe("A guard that may change keys", func() {
	const mistyped = `prefixes: [{prefix: "page:", bigKey: {maxSize: 1Ki, action: Unlink}}]`
	var redis server
	BeforeEach(func() { redis = startRedis() })
	write := func(prefix string, keys, size int) {
		GinkgoHelper()
		const script = "for i = 1, ARGV[2] do redis.call('SET', ARGV[1] .. i, string.rep('x', ARGV[3])) end return 0"
		Expect(redis.Client.Eval(ctx, script, nil, prefix, keys, size).Err()).To(Succeed())
	}

	It("deletes nothing for a mistyped limit when the keys come a few at a time", func() {
		startOperator()
		g := newGuard("shop", redis.Addr, mistyped)
		for round := range 6 {
			write(fmt.Sprint("page:", round, ":"), 5, 2000)
			g.rescan()
		}
		Expect(g.await("Compliant", "False", "UnlinkBlocked")).To(ContainSubstring("30 of its 30 keys"))
		Expect(redis.keys("*")).To(HaveLen(30))
	})

	It("counts the hour's plainly big keys across scans and restarts", func() {
		write("page:a:", 6, 20_000)
		first := startOperator()
		g := newGuard("shop", redis.Addr, mistyped)
		g.await("Compliant", "True", "Compliant")
		first.stop()
		write("page:b:", 6, 20_000)
		startOperator()
		g.rescan()
		Expect(g.await("Compliant", "False", "UnlinkBlocked")).To(ContainSubstring("12 of its 12 keys"))
		Expect(redis.keys("*")).To(HaveLen(6))
	})

	It("gives a dry run's counts for each rule, with examples of each", func() {
		Expect(redis.Client.Do(ctx, "CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru").Err()).To(Succeed())
		write("many:", 150_000, 10)
		write("few:", 12_000, 200)
		startOperator()
		g := newGuard("shop", redis.Addr, `scan: {dryRun: true, maxCPUPercent: 100}`,
			`prefixes: [{prefix: "many:", ttl: {base: 1h, action: Repair}}, {prefix: "few:", ttl: {base: 1h, action: Repair}}]`)
		g.await("Compliant", "False", "BudgetExhausted")
		report := g.status().LastScan
		Expect(report.Prefixes).To(ConsistOf(
			And(HaveField("Prefix", "many:"), HaveField("Changes", v1alpha1.Changes{WouldRepair: 88_000, OverBudget: 62_000})),
			And(HaveField("Prefix", "few:"), HaveField("Changes", v1alpha1.Changes{WouldRepair: 12_000}))))
		Expect(report.Findings).To(ContainElements(HaveField("Prefix", "many:"),
			And(HaveField("Prefix", "few:"), HaveField("Message", ContainSubstring("lets volatile-lru evict it")))))
		Eventually(g.events).WithArguments("ScanComplete").Should(ContainElement(ContainSubstring("would repair 100,000 TTLs")))
	})

	It("is not compliant while Redis refuses writes", func() {
		write("page:", 2000, 2000)
		Expect(redis.Client.Do(ctx, "CONFIG", "SET", "maxmemory", "2mb", "maxmemory-policy", "noeviction").Err()).To(Succeed())
		startOperator()
		g := newGuard("shop", redis.Addr)
		Expect(g.await("Compliant", "False", "FindingsRemain")).To(ContainSubstring("writes fail"))
		Expect(g.status().LastScan.Findings[0].Kind).To(Equal(v1alpha1.KindMemoryFull))
	})

	It("records deletions under names that differ, with tokens masked", func() {
		write("page:9f86d081884c7d659a2feaa0c55ad015", 3, 20_000)
		startOperator()
		g := newGuard("shop", redis.Addr, mistyped)
		g.await("Compliant", "True", "Compliant")
		names := map[string]bool{}
		for _, unlink := range g.status().RecentUnlinks {
			names[unlink.Key] = strings.HasPrefix(unlink.Key, "page:9f86d0*#")
		}
		Expect(names).To(And(HaveLen(3), HaveEach(true)))
	})

	It("counts changes that were dated a year ahead for an hour", func() {
		g := newGuard("shop", redis.Addr, mistyped)
		live := g.get()
		live.Status.Ledger = v1alpha1.Ledger{}.With(time.Now().AddDate(1, 0, 0), 100, 0)
		Expect(k8s.admin.Status().Update(ctx, live)).To(Succeed())
		write("page:", 1, 20_000)
		startOperator()
		g.await("Compliant", "False", "BudgetExhausted")
		Expect(g.status().Ledger.At(time.Now().Add(time.Hour + time.Second))).To(BeZero())
	})
})
