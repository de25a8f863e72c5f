package keyspace_test

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

// documentedACL returns the rules that docs/safety.md gives for reports, with those of the named additions.
func documentedACL(additions ...string) string {
	GinkgoHelper()
	page, err := os.ReadFile(filepath.Join(fixture.Root(GinkgoTB()), "docs", "safety.md"))
	Expect(err).NotTo(HaveOccurred())
	patterns := []string{`ACL SETUSER cacheguard on >PASSWORD (.*)`}
	for _, addition := range additions {
		patterns = append(patterns, `\| `+addition+" \\| `([^`]+)`")
	}
	var rules []string
	for _, pattern := range patterns {
		match := regexp.MustCompile(pattern).FindSubmatch(page)
		Expect(match).NotTo(BeNil(), pattern)
		rules = append(rules, strings.ReplaceAll(string(match[1]), `\`, ""))
	}
	return strings.Join(rules, " ")
}

var _ = Describe("Narrow access", func() {
	const both = `prefixes: [{prefix: "big:", bigKey: {maxElements: 100, maxSize: 1Ki, action: Unlink, maxUnlinkPercent: 100}}, {prefix: "c:", ttl: {base: 1h, action: Repair}}]`
	seed := func(r *fixture.Redis) {
		hash(r.Client, "big:hash", 101)
		do(r, "SET", "big:string", strings.Repeat("x", 2000))
		for _, call := range []string{"'RPUSH', 'big:list', i", "'SADD', 'big:set', i", "'ZADD', 'big:zset', i, i", "'XADD', 'big:stream', '*', 'f', i"} {
			repeat(r, 101, call)
		}
		do(r, "MSET", "c:1", "v", "c:2", "v")
	}
	denials := func(r *fixture.Redis) any { return do(r, "ACL", "LOG") }

	DescribeTable("the documented ACLs suffice, and the one for reports cannot write", func(flavor fixture.Flavor) {
		r := start(flavor)
		seed(r)
		result := scanWith(as(documentedACL(), r), policy(both, `scan: {dryRun: true}`), keyspace.Options{})
		Expect(findings(result, v1alpha1.KindBigKey)).To(And(HaveLen(6), HaveEach(HaveField("Outcome", v1alpha1.OutcomeWouldUnlink))))
		Expect(denials(r)).To(BeEmpty())

		Expect(reason(scanWith(as(documentedACL(), r), policy(both), keyspace.Options{}))).To(Equal(v1alpha1.ReasonChangeFailed))
		Expect(do(r, "DBSIZE")).To(BeEquivalentTo(8))

		do(r, "ACL", "LOG", "RESET")
		result = scanWith(as(documentedACL("`Unlink`", "`Repair`"), r), policy(both), keyspace.Options{})
		Expect([]int64{result.Unlinked, result.Repaired, result.Remaining}).To(Equal([]int64{6, 2, 0}))
		Expect(denials(r)).To(BeEmpty())
	}, everyFlavor())

	It("the documented ACLs grant nothing that a scan does not use", func() {
		r := start(fixture.Redis8, "--maxmemory-policy", "allkeys-lfu")
		seed(r)
		do(r, "ARSET", "big:array", 0, strings.Repeat("x", 2000))
		do(r, "HSETEX", "c:fields", "EX", 3600, "FIELDS", 1, "f", "v")
		do(r, "SWAPDB", 0, 1)
		do(r, "CONFIG", "RESETSTAT")
		rules := documentedACL("`Unlink`", "`Repair`", "A database other than 0", "Arrays, from Redis 8.8", "Fields with TTLs, from Redis 7.4 and Valkey 9",
			"Hot keys by `HOTKEYS`", "Hot keys by LFU", "Hot keys by `Monitor`")
		settings := as(rules, r)
		settings.Database = 1
		for _, source := range []string{"LFU", "HOTKEYS", "Monitor"} {
			result := scanWith(settings, policy(both, `hotKeys: {window: 1s, maxFrequency: 254, source: `+source+`}`), keyspace.Options{})
			Expect(reason(result)).To(Equal(v1alpha1.ReasonCompliant))
		}
		Expect(denials(r)).To(BeEmpty())
		used := r.Client.Info(ctx, "commandstats").Val()
		for granted := range strings.FieldsSeq(rules) {
			if command, isCommand := strings.CutPrefix(granted, "+"); isCommand {
				Expect(used).To(MatchRegexp("cmdstat_" + regexp.QuoteMeta(command) + "[:|]"))
			}
		}
	})

	It("reports keys outside the user's patterns as unknown, without naming them", func() {
		r := start(fixture.Redis7)
		hash(r.Client, "apple:1", 1)
		hash(r.Client, "grape:secret", 2000)
		result := scanWith(as("~apple:* +@all", r), policy(`prefixes: [{prefix: "grape:", ttl: {}}]`), keyspace.Options{})
		Expect(checkNamed(result, v1alpha1.CheckBigKeys)).To(beUnknown(`under "grape:", TYPE was refused (NOPERM`))
		Expect(checkNamed(result, v1alpha1.CheckTTLs)).To(beUnknown("NOPERM"))
		Expect(report.Judge(result.Report).Compliance).To(Equal(report.Unknown))
		Expect(toJSON(result)).NotTo(ContainSubstring("secret"))
		result = scanWith(as("~apple:* +@all", r), policy(`prefixes: [{prefix: "apple:"}, {prefix: "", ignore: true}]`), keyspace.Options{})
		Expect(reason(result)).To(Equal(v1alpha1.ReasonCompliant))
	})

	Describe("for a user with key patterns", func() {
		const ownKeys = `prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}}, {prefix: "", ignore: true}]`
		var r *fixture.Redis
		BeforeEach(func() {
			r = startDebug()
			repeat(r, 101, "'RPUSH', 'big:emails', i")
			repeat(r, 101, "'RPUSH', 'big:feed', i")
			do(r, "SADD", "_kombu.binding.big:emails", "big:emails")
		})

		It("tells a queue from a list by a key that the user may not read", func() {
			result := scanWith(as("~big:* +@all", r), policy(ownKeys), keyspace.Options{})
			Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{"big:emails": v1alpha1.OutcomeSpared, "big:feed": v1alpha1.OutcomeUnlinked}))
			Expect(result.Findings).To(ContainElement(HaveField("Client", "Celery")))
		})

		It("spares both if there are too many such keys to remember", func() {
			populate(r, 200_001, "user:meta")
			result := scanWith(as("~big:* +@all", r), policy(ownKeys), keyspace.Options{})
			Expect(findings(result, v1alpha1.KindBigKey)).To(And(HaveLen(2), HaveEach(And(HaveField("Outcome", v1alpha1.OutcomeSpared), saying("NOPERM")))))
		})
	})

	It("checks lengths without MEMORY, and never calls maxSize met", func() {
		r := start(fixture.Redis8, "--rename-command", "MEMORY", "")
		seed(r)
		result := scan(r, both)
		Expect(result.Unlinked).To(BeEquivalentTo(5))
		Expect(checkNamed(result, v1alpha1.CheckBigKeys)).To(beUnknown("MEMORY USAGE was refused"))
		Expect(reason(result)).To(Equal(v1alpha1.ReasonCheckUnavailable))
		Expect(scan(r, `prefixes: [{prefix: "big:", bigKey: {maxStringSize: 1Ki}}]`).KeyFindings).To(BeEquivalentTo(1))
	})

	DescribeTable("works with one command blocked, and names it", func(command, affected string, unlinked int) {
		renamed, denied := start(fixture.Redis8, "--rename-command", command, ""), start(fixture.Redis6)
		for r, settings := range map[*fixture.Redis]string{renamed: "~* +@all", denied: "~* +@all -" + command} {
			for i := range 101 {
				do(r, "HSET", "big:1", i, "v")
			}
			result := scanWith(as(settings, r), policy(unlinkBig), keyspace.Options{})
			Expect([]int64{result.KeyFindings, result.Unlinked}).To(Equal([]int64{1, int64(unlinked)}))
			Expect(strings.ToUpper(checkNamed(result, affected).Message)).To(ContainSubstring(command))
			verdicts := map[string]string{"EVAL": v1alpha1.ReasonChangeFailed, "INFO": v1alpha1.ReasonCheckUnavailable}
			Expect(reason(result)).To(Equal(cmp.Or(verdicts[command], v1alpha1.ReasonCompliant)))
		}
	},
		Entry(nil, "CLIENT", v1alpha1.CheckCoverage, 1), Entry(nil, "CONFIG", v1alpha1.CheckServerConfig, 1),
		Entry(nil, "INFO", v1alpha1.CheckServerConfig, 1), Entry(nil, "SLOWLOG", v1alpha1.CheckSlowCommands, 1),
		Entry(nil, "COMMAND", v1alpha1.CheckServerConfig, 1), Entry(nil, "EVAL", v1alpha1.CheckChanges, 0),
		Entry(nil, "MEMORY", v1alpha1.CheckCoverage, 1))

	It("fails without SCAN", func() {
		result, err := tryScan(ctx, as("~* +@all -scan", start(fixture.Redis8)), policy(), keyspace.Options{})
		Expect(err).To(MatchError(ContainSubstring("SCAN was refused")))
		Expect(result.Checks).NotTo(ContainElement(HaveField("Result", v1alpha1.CheckPassed)))
	})
})
