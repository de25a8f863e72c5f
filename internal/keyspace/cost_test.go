package keyspace_test

import (
	"context"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/keyspace/source/keysizes"
	"cacheguard.dev/cacheguard/test/fixture"
)

// counting counts the commands that start with these words.
func counting(command string, count *atomic.Int64) quirk {
	return func(args []string, forward forwarder) string {
		if is(args, command) {
			count.Add(1)
		}
		return forward(args...)
	}
}

var _ = Describe("The commands that are sent", func() {
	var r *fixture.Redis
	var sent *atomic.Int64
	BeforeEach(func() {
		r, sent = startDebug(), &atomic.Int64{}
		populate(r, 1000, "c")
	})
	paced := func(addr string) *report.Result {
		spec := policy()
		spec.Scan.MaxCPUPercent = 50
		return scanWith(at(addr), spec, keyspace.Options{})
	}

	It("are in the report as the server counts them, with the pace's", func() {
		processed := func() int64 {
			return facts.ParseInfo(r.Client.Info(ctx, "stats").Val()).Int("total_commands_processed")
		}
		before := processed() + 1
		result := paced(r.Addr)
		Expect(result.Commands).To(Equal(processed() - before))
		Expect(calls(r, "info")).To(BeNumerically(">", 20))
	})

	It("are counted with logins, refusals, samples and changes", func() {
		settings := as("~* +@all -config", r)
		settings.Addresses, settings.Database = []string{behind(r, counting("", sent), refusing("HELLO"))}, 1
		do(r, "SWAPDB", 0, 1)
		result := scanWith(settings, policy(repairTTL, `hotKeys: {source: Monitor, window: 1s}`), keyspace.Options{})
		Expect([]int64{result.Repaired, result.Commands}).To(Equal([]int64{1000, sent.Load()}))
	})

	It("of an early scan are added to the full scan's", func() {
		settings := at(behind(r, counting("", sent)))
		full := scanWith(settings, policy(), keyspace.Options{})
		hash(r.Client, "new", 6000)
		Expect(report.Combine(full, scanGrown(settings, at(r.Addr), policy(), full)).Commands).To(Equal(sent.Load()))
	})

	DescribeTable("do not repeat a question that the server does not answer", func(command string, service quirk, times int) {
		paced(behind(r, counting(command, sent), service))
		Expect(sent.Load()).To(BeEquivalentTo(times))
	},
		Entry("INFO with no clock", "INFO cpu", editingInfo("used_cpu", ""), 0),
		Entry("another engine's clock", "INFO cpu", editingInfo("# Server", "dragonfly_version:df-v1.30.0"), 0),
		Entry("CLIENT NO-TOUCH", "CLIENT", refusing("CLIENT"), 1), Entry("CONFIG", "CONFIG", refusing("CONFIG"), 1),
		Entry("INFO with no keysizes", "INFO keysizes", editingInfo("# Keysizes|db0_distrib", ""), 0))

	DescribeTable("do not watch for growth", func(fields string, quirks ...quirk) {
		settings := at(behind(r, quirks...))
		bounded, cancel := context.WithTimeout(ctx, fixture.Patience)
		defer cancel()
		last := scanWith(settings, policy(fields), keyspace.Options{})
		Expect(last.Baseline.Keysizes).To(BeEmpty())
		Expect(awaitGrowth(bounded, settings, policy(fields), last.Baseline)).Error().To(MatchError(keysizes.ErrUnavailable))
		Expect(awaitGrowth(bounded, settings, policy(fields), nil)).Error().To(MatchError(keysizes.ErrUnavailable))
	},
		Entry("where any section gets its heading", "prefixes: []", answering("INFO keysizes", fixture.Bulk("# Keysizes\r\n")), editingInfo("# Keysizes|db0_distrib", "")),
		Entry("where a proxy empties the section", "prefixes: []", answering("INFO keysizes", fixture.Bulk("# Keysizes\r\n"))),
		Entry("on another engine with only the heading", "prefixes: []", editingInfo("db0_distrib", ""), editingInfo("# Server", "upstash_version:1.13.3")),
		Entry("where no key can break a limit", `prefixes: [{prefix: "", ignore: true}]`))

	It("still watch an empty Redis 8, whose section is a bare heading too", func() {
		do(r, "FLUSHALL")
		Expect(r.Client.Info(ctx, "keysizes").Val()).To(Equal("# Keysizes\r\n"))
		empty := scan(r)
		hash(r.Client, "new", 6000)
		Expect(awaitGrowth(ctx, at(r.Addr), policy(), empty.Baseline)).To(ConsistOf("hash"))
	})

	It("stop watching when the section is no longer given", func() {
		settings := as("~* +@all", r)
		last := scanWith(settings, policy(), keyspace.Options{})
		settings.Addresses = []string{behind(r, refusing("INFO keysizes"))}
		bounded, cancel := context.WithTimeout(ctx, fixture.Patience)
		defer cancel()
		Expect(awaitGrowth(bounded, settings, policy(), last.Baseline)).Error().To(MatchError(keysizes.ErrUnavailable))
	})
})
