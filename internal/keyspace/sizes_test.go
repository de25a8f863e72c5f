package keyspace_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("Measuring keys", func() {
	DescribeTable("finds every type one past its default limit, and none at it", func(flavor fixture.Flavor) {
		r := start(flavor, "--set-max-intset-entries", "9000", "--hash-max-ziplist-entries", "9000")
		for suffix, extra := range map[string]int{"at": 0, "over": 1} {
			do(r, "SET", "string:"+suffix, strings.Repeat("x", 10240+extra))
			hash(r.Client, "hash:"+suffix, 1000+extra)
			repeat(r, 5000+extra, "'RPUSH', 'list:"+suffix+"', 1")
			repeat(r, 5000+extra, "'SADD', 'set:"+suffix+"', i")
			repeat(r, 5000+extra, "'ZADD', 'zset:"+suffix+"', i, i")
			repeat(r, 5000+extra, "'XADD', 'stream:"+suffix+"', '*', 'f', 1")
		}
		result := scan(r)
		Expect(findings(result, v1alpha1.KindBigKey)).To(HaveLen(6))
		for _, f := range findings(result, v1alpha1.KindBigKey) {
			Expect([]string{f.Key, f.Prefix, f.Node}).To(Equal([]string{f.Type + ":over", f.Type + ":", r.Addr}))
		}
		Expect(result.Findings).To(ContainElement(And(HaveField("Elements", int64(1001)), saying("1001 elements, limit 1000"))))
		Expect(result.Keys).To(BeEquivalentTo(12))
		Expect(report.Judge(result.Report).Compliance).To(Equal(report.FindingsRemain))
	}, everyFlavor())

	DescribeTable("judges maxSize exactly on skewed collections", func(flavor fixture.Flavor) {
		r := start(flavor)
		repeat(r, 5, "'ZADD', 'light:zset', i, string.rep(i, 1e6)")
		repeat(r, 10_000, "'ZADD', 'light:zset', 10 + i, i")
		repeat(r, 20_000, "'RPUSH', 'heavy:list', i")
		repeat(r, 20, "'RPUSH', 'heavy:list', string.rep('0123456789', 2e5)")
		hash(r.Client, "heavy:hash", 50)
		do(r, "HSET", "heavy:hash", "huge", strings.Repeat("x", 12<<20))
		result := scan(r, `prefixes: [{prefix: "light:", bigKey: {maxSize: 100Mi, action: Unlink, maxUnlinkPercent: 100}}, {prefix: "heavy:", bigKey: {maxSize: 10Mi, action: Unlink, maxUnlinkPercent: 100}}]`)
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{"heavy:list": v1alpha1.OutcomeUnlinked, "heavy:hash": v1alpha1.OutcomeUnlinked}))
		Expect(do(r, "KEYS", "*")).To(ConsistOf("light:zset"))
		Expect(reason(result)).To(Equal(v1alpha1.ReasonCompliant))
		Expect(scan(r).Bytes).To(BeNumerically("~", 6<<20, 1<<20))
	}, everyFlavor())

	It("convicts a huge collection on a lower bound, and otherwise calls it unknown", func() {
		r := start(fixture.Valkey)
		repeat(r, 5, "'ZADD', 'big:skewed', i, string.rep(i, 1e6)")
		repeat(r, 60_000, "'ZADD', 'big:skewed', 10 + i, i")
		exact := do(r, "MEMORY", "USAGE", "big:skewed", "SAMPLES", 0).(int64)
		Expect(do(r, "MEMORY", "USAGE", "big:skewed", "SAMPLES", 50_000)).To(BeNumerically(">", exact+1000))
		spec := policy(`prefixes: [{prefix: "big:", bigKey: {maxSize: 1, action: Unlink, maxUnlinkPercent: 100}}]`)

		spec.Prefixes[0].BigKey.MaxSize = v1alpha1.Size(exact)
		result := scanWith(at(r.Addr), spec, keyspace.Options{})
		Expect(checkNamed(result, v1alpha1.CheckBigKeys)).To(beUnknown("maxElements"))
		Expect(report.Judge(result.Report).Compliance).To(Equal(report.Unknown))

		spec.Prefixes[0].BigKey.MaxSize = 4 << 20
		result = scanWith(at(r.Addr), spec, keyspace.Options{})
		Expect(result.Findings).To(ContainElement(And(HaveField("Outcome", v1alpha1.OutcomeUnlinked), saying("at least"))))
	})

	It("spares a key that outgrew exact measurement before the unlink, and does not call it clean", func() {
		r := start(fixture.Valkey)
		do(r, "RPUSH", "big:list", strings.Repeat("x", 2<<20))
		result := scanWith(at(r.Addr), policy(`prefixes: [{prefix: "big:", bigKey: {maxSize: 2Mi, action: Unlink, maxUnlinkPercent: 100}}]`), keyspace.Options{
			BeforeChange: func(context.Context) error { repeat(r, 120_000, "'RPUSH', 'big:list', 1"); return nil },
		})
		Expect(findings(result, v1alpha1.KindBigKey)).To(ConsistOf(And(HaveField("Outcome", v1alpha1.OutcomeSpared), saying("could not be proven"))))
		Expect(reason(result)).To(Equal(v1alpha1.ReasonFindingsRemain))
		Expect(exists(r, "big:list")).To(BeTrue())
	})

	DescribeTable("deletes a long, dense list at the size that convicted it", func(flavor fixture.Flavor) {
		r := start(flavor)
		repeat(r, 120_000, "'RPUSH', 'big:list', 1")
		spec := policy(`prefixes: [{prefix: "big:", bigKey: {maxSize: 1, action: Unlink, maxUnlinkPercent: 100}}]`)
		spec.Prefixes[0].BigKey.MaxSize = v1alpha1.Size(do(r, "MEMORY", "USAGE", "big:list", "SAMPLES", 0).(int64))
		Expect(reason(scanWith(at(r.Addr), spec, keyspace.Options{}))).To(Equal(v1alpha1.ReasonCompliant))
		Expect(exists(r, "big:list")).To(BeTrue())
		spec.Prefixes[0].BigKey.MaxSize--
		Expect(outcomes(scanWith(at(r.Addr), spec, keyspace.Options{}), v1alpha1.KindBigKey)).To(Equal(byKey{"big:list": v1alpha1.OutcomeUnlinked}))
	}, everyFlavor())

	It("finds a list that compression has made tiny", func() {
		r := start(fixture.Redis8, "--list-compress-depth", "1")
		repeat(r, 100_000, "'RPUSH', 'packed', 1")
		Expect(do(r, "MEMORY", "USAGE", "packed")).To(BeNumerically("<", 50_000))
		Expect(outcomes(scan(r, `prefixes: [{prefix: "", bigKey: {maxElements: 99999}}]`), v1alpha1.KindBigKey)).To(HaveKey("packed"))
	})

	It("reports a module's type by its memory, and does not delete on that estimate", func() {
		r := start(fixture.Redis8)
		repeat(r, 100, "'VADD', 'big:vectors', 'VALUES', 2, i, 1, i")
		result := scan(r, `prefixes: [{prefix: "big:", bigKey: {maxSize: 1Ki, action: Unlink, maxUnlinkPercent: 100}}]`)
		Expect(findings(result, v1alpha1.KindBigKey)).To(ConsistOf(And(HaveField("Type", "vectorset"), HaveField("Outcome", v1alpha1.OutcomeSpared))))
	})

	Describe("a hash of 3 million fields on Redis 7", Ordered, func() {
		var r *fixture.Redis
		BeforeAll(func() {
			r = start(fixture.Redis7)
			hash(r.Client, "c:huge", 3_000_000)
		})

		It("is found with less than 10 ms of the server's CPU", func() {
			spec := policy(`prefixes: [{prefix: "c:", bigKey: {maxSize: 10Mi}}]`)
			do(r, "SLOWLOG", "RESET") // An entry would make the scan fetch the table of commands.
			// The clock also counts the server's timers, which run for longer the slower the machine is.
			least := time.Hour
			for range 5 {
				before := cpu(r)
				Expect(outcomes(scanWith(at(r.Addr), spec, keyspace.Options{}), v1alpha1.KindBigKey)).To(HaveKey("c:huge"))
				least = min(least, cpu(r)-before)
			}
			Expect(least).To(BeNumerically("<", 10*time.Millisecond))
			Expect(outcomes(scan(r), v1alpha1.KindBigKey)).To(HaveKey("c:huge"))
		})

		It("gets no TTL until lazy expiry is on", func() {
			Expect(findings(scan(r, repairTTL), v1alpha1.KindMissingTTL)).To(ConsistOf(
				And(HaveField("Outcome", v1alpha1.OutcomeSpared), saying("lazyfree-lazy-expire"))))
			Expect(do(r, "TTL", "c:huge")).To(BeEquivalentTo(-1))
			do(r, "CONFIG", "SET", "lazyfree-lazy-expire", "yes")
			Expect(scan(r, repairTTL).Repaired).To(BeEquivalentTo(1))
		})
	})

	It("finds one key among 100,000, counts all, and spends one command on each", func() {
		r := startDebug()
		populate(r, 70_000, "app:user")
		populate(r, 20_000, "app:cart")
		populate(r, 10_000, "celery")
		hash(r.Client, "big:1", 101)
		do(r, "CONFIG", "RESETSTAT")
		var last progress.Progress
		result := scanWith(at(r.Addr), policy(`prefixes: [{prefix: "big:", bigKey: {maxElements: 100}}, {prefix: "celery:", ignore: true}]`),
			keyspace.Options{OnProgress: func(p progress.Progress) { last = p }})
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{"big:1": v1alpha1.OutcomeReported}))
		prefix := func(name string, keys int64) OmegaMatcher {
			return And(HaveField("Prefix", name), HaveField("Keys", keys))
		}
		Expect(result.Prefixes).To(HaveExactElements(prefix("app:user:", 70_000), prefix("app:cart:", 20_000), prefix("big:", 1), prefix("celery:", 10_000)))
		Expect(last).To(Equal(progress.Progress{Phase: progress.Walking, Done: 100_001, Total: 100_001}))
		Expect([]int{calls(r, "memory|usage"), calls(r, "type"), calls(r, "pttl")}).To(Equal([]int{90_001, 1, 0}))
	})

	It("names other databases that hold keys, and scans only its own", func() {
		r := start(fixture.Redis8)
		hash(r.Client, "big:0", 101)
		do(r, "COPY", "big:0", "big:3", "DB", 3)
		settings := at(r.Addr)
		settings.Database = 3
		result := scanWith(settings, policy(unlinkBig), keyspace.Options{})
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{"big:3": v1alpha1.OutcomeUnlinked}))
		Expect(checkNamed(result, v1alpha1.CheckCoverage)).To(saying("not scanned: db0."))
		Expect(exists(r, "big:0")).To(BeTrue())
	})

	DescribeTable("leaves use counters alone", func(flavor fixture.Flavor, eviction, counter string) {
		r := start(flavor, "--maxmemory-policy", eviction, "--lfu-decay-time", "0", "--lfu-log-factor", "0")
		hash(r.Client, "h", 2000)
		do(r, "RESTORE", "idle", 0, do(r, "DUMP", "h"), counter, 200)
		Expect(outcomes(scan(r), v1alpha1.KindBigKey)).To(HaveKey("idle"))
		if counter == "FREQ" {
			Expect(do(r, "OBJECT", counter, "idle")).To(BeEquivalentTo(200))
		} else {
			Expect(do(r, "OBJECT", counter, "idle")).To(BeNumerically(">=", 199))
		}
	},
		Entry("idle time on Redis 7", fixture.Redis7, "allkeys-lru", "IDLETIME"),
		Entry("frequency on Redis 8", fixture.Redis8, "allkeys-lfu", "FREQ"),
		Entry("frequency on Valkey", fixture.Valkey, "allkeys-lfu", "FREQ"))
})
