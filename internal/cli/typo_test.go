package cli_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("The typo guard", func() {
	const days30 = 30 * 24 * 3600
	var server *fixture.Redis
	BeforeEach(func() { server = startRedis() })
	rule := func(fields string) string { return `prefixes: [{prefix: "page:", ` + fields + `}]` }

	Describe("of Unlink", func() {
		mistyped := rule(`bigKey: {maxSize: 1Ki, action: Unlink}`)

		It("keeps even a few keys that nobody else would call big", func() {
			fill(server, "page:", 10, 2000)
			done := enforceAt(server.Addr, mistyped)
			Expect(send(server, "DBSIZE")).To(BeEquivalentTo(10))
			Expect(done.report().Verdict).To(And(HaveField("Reason", "UnlinkBlocked"), HaveField("Message", ContainSubstring("maxUnlinkPercent"))))
		})

		It("lets a few plainly big keys go, and keeps the others", func() {
			fill(server, "page:small:", 2, 2000)
			fill(server, "page:long:", 1, 11_000)
			send(server, "HSET", "page:heavy", "field", make([]byte, 1<<20))
			Expect(enforceAt(server.Addr, mistyped).report().Verdict.Reason).To(Equal("UnlinkBlocked"))
			Expect(send(server, "KEYS", "*")).To(ConsistOf("page:small:1", "page:small:2"))
		})

		It("counts the offenders of the whole hour, until the limit is corrected", func() {
			var unlinked []int64
			for round := range 4 {
				fill(server, fmt.Sprintf("page:%d:", round), 4, 20_000)
				unlinked = append(unlinked, enforceAt(server.Addr, mistyped).report().Unlinked)
			}
			Expect(unlinked).To(Equal([]int64{4, 4, 0, 0}))
			Expect(enforceAt(server.Addr, rule(`bigKey: {maxSize: 15Ki, action: Unlink}`)).report().Unlinked).To(BeEquivalentTo(8))
		})

		It("counts each database apart", func() {
			manifest := write(guardFor(server.Addr, mistyped))
			for database := 1; database <= 2; database++ {
				fill(server, fmt.Sprint("page:", database, ":"), 6, 20_000)
				send(server, "SWAPDB", 0, database)
				Expect(cacheguard("scan", "--enforce", "-f", manifest, "--redis", fmt.Sprint(server.URL(), "/", database)).report().Unlinked).To(BeEquivalentTo(6))
			}
		})

		It("counts a key that comes back only once", func() {
			for range 4 {
				fill(server, "page:", 6, 20_000)
				Expect(enforceAt(server.Addr, mistyped).report().Unlinked).To(BeEquivalentTo(6))
			}
		})
	})

	Describe("of Repair", func() {
		mistyped := rule(`ttl: {base: 5m, max: 30m, action: Repair}`)
		cut := func() any {
			return send(server, "EVAL", "local n = 0 for _, key in ipairs(redis.call('KEYS', 'page:long*')) do "+
				"if redis.call('TTL', key) <= 1800 then n = n + 1 end end return n", 0)
		}

		DescribeTable("cuts no TTL when all are above max, and still gives one to a key that has none", func(keys int) {
			fill(server, "page:long:", keys, 10, "EX", days30)
			fill(server, "page:none:", 1, 10)
			done := enforceAt(server.Addr, mistyped)
			Expect(cut()).To(BeZero())
			Expect(done.report().Repaired).To(BeEquivalentTo(1))
			Expect(done.report().Verdict).To(And(HaveField("Reason", "RepairBlocked"), HaveField("Message", ContainSubstring("maxCutPercent"))))
			Expect(done.findings(v1alpha1.KindLongTTL)).To(HaveEach(HaveField("Message", ContainSubstring("may be mistyped"))))
		}, Entry("of 20,000", 20_000), Entry("of 5", 5))

		It("cuts them all if maxCutPercent allows", func() {
			fill(server, "page:long:", 500, 10, "EX", days30)
			Expect(enforceAt(server.Addr, rule(`ttl: {base: 5m, max: 30m, action: Repair, maxCutPercent: 100}`)).Status).To(BeZero())
			Expect(cut()).To(BeEquivalentTo(500))
		})

		It("cuts up to 1% of the keys in an hour, and counts a key once", func() {
			fill(server, "page:fine:", 990, 10, "EX", 1700)
			var repaired []int64
			for _, batch := range []string{"a", "a", "b", "c"} {
				fill(server, "page:long:"+batch, 5, 10, "EX", days30)
				repaired = append(repaired, enforceAt(server.Addr, mistyped).report().Repaired)
			}
			Expect(repaired).To(Equal([]int64{5, 5, 5, 0}))
			Expect(dryRunAt(server.Addr, mistyped).report().Verdict.Message).To(ContainSubstring("15 of its 1005 keys"))
		})
	})
})
