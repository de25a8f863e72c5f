package keyspace_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("Unlinking", func() {
	var r *fixture.Redis
	BeforeEach(func() { r = startDebug() })
	offenders := func(n int) {
		for i := 1; i <= n; i++ {
			hash(r.Client, fmt.Sprint("big:", i), 100*i+1)
		}
	}
	beforeChange := func(act func()) keyspace.Options {
		return keyspace.Options{BeforeChange: func(context.Context) error { act(); return nil }}
	}

	It("takes a prefix literally, and lets the longest one govern", func() {
		for _, key := range []string{"cachea:1", "cache[ab]:1", "cache[ab]:keep:1"} {
			hash(r.Client, key, 2000)
		}
		scan(r, `prefixes: [{prefix: "cache[ab]:", bigKey: {maxElements: 10, action: Unlink, maxUnlinkPercent: 100}}, {prefix: "cache[ab]:keep:"}]`)
		Expect(do(r, "KEYS", "*")).To(ConsistOf("cachea:1", "cache[ab]:keep:1"))
	})

	It("says when a prefix that looks like a pattern matches nothing", func() {
		const starred = `prefixes: [{prefix: "big:*", bigKey: {maxElements: 10, action: Unlink, maxUnlinkPercent: 100}}]`
		offenders(1)
		Expect(checkNamed(scan(r, starred), v1alpha1.CheckCoverage)).To(saying(`No key starts with "big:*"`))
		do(r, "SET", "big:*1", "v")
		Expect(checkNamed(scan(r, starred), v1alpha1.CheckCoverage)).NotTo(saying("big:*"))
	})

	It("logs the intent before the change and the result after it, at any log level, and tells the hook", func() {
		offenders(1)
		var log bytes.Buffer
		var told []v1alpha1.Unlink
		result := scanWith(at(r.Addr), policy(unlinkBig), keyspace.Options{
			Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError})),
			OnUnlink: func(u v1alpha1.Unlink) {
				told = append(told, u)
				Expect(log.String()).To(And(ContainSubstring("Unlinking a big key"), Not(ContainSubstring("Unlinked"))))
			},
		})
		Expect(log.String()).To(ContainSubstring(`"Unlinked a big key" key=big:1`))
		Expect(told).To(ConsistOf(And(HaveField("Key", "big:1"), HaveField("Bytes", result.BytesFreed), saying("101 elements, limit 100"))))
		Expect([]int64{result.KeyFindings, result.Unlinked, result.Remaining}).To(Equal([]int64{1, 1, 0}))
	})

	It("decides the same in a dry run, and changes and spends nothing", func() {
		offenders(2)
		result := scanWith(at(r.Addr), policy(unlinkBig, `scan: {dryRun: true, maxUnlinksPerHour: 1}`), keyspace.Options{
			SaveLedger: func(context.Context, v1alpha1.Ledger) error { return errors.New("saved") },
		})
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{"big:2": v1alpha1.OutcomeWouldUnlink, "big:1": v1alpha1.OutcomeReported}))
		Expect(do(r, "DBSIZE")).To(BeEquivalentTo(2))
		Expect(result.Remaining).To(BeEquivalentTo(2))
	})

	DescribeTable("spares a key that changed after it was measured", func(limit string, replace ...any) {
		offenders(1)
		result := scanWith(at(r.Addr), policy(`prefixes: [{prefix: "big:", bigKey: {`+limit+`, action: Unlink, maxUnlinkPercent: 100}}]`), beforeChange(func() {
			do(r, "DEL", "big:1")
			do(r, replace...)
		}))
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{"big:1": v1alpha1.OutcomeSpared}))
		Expect(exists(r, "big:1")).To(BeTrue())
	},
		Entry("to fewer elements", "maxElements: 100", "HSET", "big:1", "f", "v"),
		Entry("to less memory", "maxSize: 200", "HSET", "big:1", "f", "v"),
		Entry("to another type", "maxElements: 100", "SET", "big:1", strings.Repeat("x", 500)))

	It("spares a stream with consumer groups, even if they came after it was measured", func() {
		for _, key := range []string{"big:old", "big:new", "big:unread"} {
			repeat(r, 101, "'XADD', '"+key+"', '*', 'f', 1")
		}
		do(r, "XGROUP", "CREATE", "big:old", "g", 0)
		result := scanWith(at(r.Addr), policy(unlinkBig), beforeChange(func() { r.Client.XGroupCreate(ctx, "big:new", "g", "0") }))
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{
			"big:old": v1alpha1.OutcomeSpared, "big:new": v1alpha1.OutcomeSpared, "big:unread": v1alpha1.OutcomeUnlinked,
		}))
		Expect(result.Remaining).To(BeEquivalentTo(2))
	})

	It("takes and lists keys of equal memory longest first", func() {
		for i := range 8 {
			do(r, "SET", fmt.Sprint("big:", i), strings.Repeat("x", 1100+i))
		}
		Expect(do(r, "MEMORY", "USAGE", "big:0")).To(Equal(do(r, "MEMORY", "USAGE", "big:7")))
		result := scan(r, `prefixes: [{prefix: "big:", bigKey: {maxStringSize: 1Ki, action: Unlink, maxUnlinkPercent: 100}}]`, `scan: {maxUnlinksPerHour: 2}`)
		for i, finding := range findings(result, v1alpha1.KindBigKey) {
			Expect(finding.Key).To(Equal(fmt.Sprint("big:", 7-i)))
		}
		Expect(do(r, "KEYS", "big:[5-7]")).To(ConsistOf("big:5"))
	})

	It("still takes a key that shrank below one limit and not the other", func() {
		offenders(1)
		result := scanWith(at(r.Addr), policy(`prefixes: [{prefix: "big:", bigKey: {maxElements: 100, maxSize: 200, action: Unlink, maxUnlinkPercent: 100}}]`),
			beforeChange(func() { do(r, "HDEL", "big:1", 1) }))
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{"big:1": v1alpha1.OutcomeUnlinked}))
	})

	It("holds a bounded number of long names, and takes the others in the next scan", func() {
		repeat(r, 40, "'SET', 'big:' .. i .. string.rep('.', 1e6), 'long'")
		const tiny = `prefixes: [{prefix: "big:", bigKey: {maxStringSize: 1, action: Unlink, maxUnlinkPercent: 100}}]`
		Expect(findings(scan(r, tiny), v1alpha1.KindBigKey)).To(ContainElement(saying("not unlinked yet")))
		Expect(do(r, "DBSIZE")).To(BeEquivalentTo(7))
		Expect(reason(scan(r, tiny))).To(Equal(v1alpha1.ReasonCompliant))
	})

	It("resolves the key's other findings too", func() {
		offenders(1)
		result := scan(r, `prefixes: [{prefix: "big:", ttl: {}, bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}}]`)
		Expect(outcomes(result, v1alpha1.KindMissingTTL)).To(Equal(byKey{"big:1": v1alpha1.OutcomeUnlinked}))
		Expect(reason(result)).To(Equal(v1alpha1.ReasonCompliant))
	})

	It("frees memory on a server that is over maxmemory", func() {
		offenders(1)
		do(r, "CONFIG", "SET", "maxmemory", 1)
		Expect(scan(r, unlinkBig).Unlinked).To(BeEquivalentTo(1))
	})

	It("blames the server, not the ACL, when the server takes no writes", func() {
		offenders(1)
		Expect(checkNamed(scanWith(as("~* +@all -unlink", r), policy(unlinkBig), keyspace.Options{}), v1alpha1.CheckChanges)).To(saying("enforcing ACL"))
		do(r, "CONFIG", "SET", "min-replicas-to-write", 1)
		Expect(checkNamed(scan(r, unlinkBig), v1alpha1.CheckChanges)).To(And(saying("NOREPLICAS"), Not(saying("ACL"))))
	})

	DescribeTable("blocks a limit that looks mistyped", func(keys int) {
		do(r, "DEBUG", "POPULATE", keys, "user", 120)
		result := scan(r, `prefixes: [{prefix: "user:", bigKey: {maxSize: 100, action: Unlink}}]`)
		Expect(do(r, "DBSIZE")).To(BeEquivalentTo(keys))
		Expect(report.Judge(result.Report)).To(And(HaveField("Reason", v1alpha1.ReasonUnlinkBlocked), saying("maxUnlinkPercent")))
		Expect(result.Remaining).To(BeEquivalentTo(keys))
	}, Entry("on 80 keys", 80), Entry("on a million", 1_000_000))

	DescribeTable("draws the typo guard's line", func(big, small, unlinked int) {
		offenders(big)
		populate(r, small, "big:small")
		Expect(scan(r, `prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink}}]`).Unlinked).To(BeEquivalentTo(unlinked))
	},
		Entry("at the tenth offender, which alone breaks the default limit", 10, 0, 1), Entry("at 11 offenders", 11, 0, 0),
		Entry("at exactly 1%", 11, 1089, 11), Entry("just over 1%", 11, 1088, 0))

	Describe("the hourly budget", func() {
		var ledger v1alpha1.Ledger
		var options keyspace.Options
		BeforeEach(func() {
			offenders(5)
			ledger = v1alpha1.Ledger{}
			options = keyspace.Options{SaveLedger: func(_ context.Context, saved v1alpha1.Ledger) error { ledger = saved; return nil }}
		})
		spent := func() int64 { unlinks, _ := ledger.Spent(time.Now()); return unlinks }

		It("goes to the largest keys, and only time refills it", func() {
			spec := policy(unlinkBig, `scan: {maxUnlinksPerHour: 2}`)
			Expect(reason(scanWith(at(r.Addr), spec, options))).To(Equal(v1alpha1.ReasonBudgetExhausted))
			Expect(do(r, "KEYS", "*")).To(ConsistOf("big:1", "big:2", "big:3"))
			options.Ledger = ledger
			Expect(scanWith(at(r.Addr), spec, options).Unlinked).To(BeZero())
			options.Ledger = v1alpha1.Ledger{}.With(time.Now().Add(-61*time.Minute), 2, 0).With(time.Now().Add(-54*time.Minute), 1, 0)
			Expect(scanWith(at(r.Addr), spec, options).Unlinked).To(BeEquivalentTo(1))
			Expect(spent()).To(BeEquivalentTo(2))
		})

		It("is saved before the first change, and settled when the scan is stopped", func() {
			stop := errors.New("the spec changed")
			options.BeforeChange = func(context.Context) error {
				if Expect(spent()).To(BeEquivalentTo(5)); !exists(r, "big:5") {
					return stop
				}
				return nil
			}
			result, err := tryScan(ctx, at(r.Addr), policy(unlinkBig), options)
			Expect(err).To(MatchError(stop))
			Expect([]any{result.Unlinked, spent(), do(r, "DBSIZE")}).To(Equal([]any{int64(1), int64(1), int64(4)}))
		})

		It("stores the keys that the typo guard must count before they go", func() {
			options.BeforeChange = func(context.Context) error {
				Expect(ledger.Offenders).To(ConsistOf(HaveField("Keys", int64(5))))
				return nil
			}
			populate(r, 1000, "big:small")
			scanWith(at(r.Addr), policy(`prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink}}]`), options)
			Expect(ledger.Offenders).To(ConsistOf(And(HaveField("Keys", int64(5)), HaveField("Names", HaveLen(5)))))
		})

		It("prevents every change if it cannot be saved", func() {
			options.SaveLedger = func(context.Context, v1alpha1.Ledger) error { return errors.New("disk full") }
			_, err := tryScan(ctx, at(r.Addr), policy(unlinkBig), options)
			Expect(err).To(MatchError(ContainSubstring("disk full")))
			Expect(do(r, "DBSIZE")).To(BeEquivalentTo(5))
		})

		It("counts an unlink whose reply was lost, and does not send it again", func() {
			proxy := fixture.StartProxy(GinkgoTB(), r.Addr)
			proxy.LoseReply("UNLINK")
			result, err := tryScan(ctx, at(proxy.Addr), policy(unlinkBig), options)
			Expect(err).To(HaveOccurred())
			Expect(result.Findings).To(ContainElement(And(HaveField("Key", "big:5"), saying("may have been made"))))
			Expect(spent()).To(BeEquivalentTo(1))
			Expect(calls(r, "unlink")).To(Equal(1))
		})
	})

	It("makes no further change once it is cancelled", func() {
		offenders(3)
		cancellable, cancel := context.WithCancel(ctx)
		defer cancel()
		result, err := tryScan(cancellable, at(r.Addr), policy(unlinkBig), keyspace.Options{OnUnlink: func(v1alpha1.Unlink) { cancel() }})
		Expect(err).To(MatchError(context.Canceled))
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{
			"big:3": v1alpha1.OutcomeUnlinked, "big:2": v1alpha1.OutcomeReported, "big:1": v1alpha1.OutcomeReported,
		}))
		Expect(do(r, "DBSIZE")).To(BeEquivalentTo(2))
	})

	It("leaves keys that another guard governs, and says so", func() {
		offenders(2)
		result := scanWith(at(r.Addr), policy(unlinkBig), keyspace.Options{Foreign: []match.ForeignPrefix{{Guard: "team/other", Prefix: "big:2"}}})
		Expect(do(r, "KEYS", "*")).To(ConsistOf("big:2"))
		Expect(report.Judge(result.Report)).To(And(HaveField("Reason", v1alpha1.ReasonPrefixConflict), saying("team/other")))
	})
})
