package keyspace_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("TTLs", func() {
	const reportTTL = `prefixes: [{prefix: "c:", ttl: {max: 1h}}]`
	// cliff writes n keys that are all due at one moment, which it returns.
	cliff := func(r *fixture.Redis, n int, in time.Duration) time.Time {
		due := time.Now().Add(in).Truncate(time.Millisecond)
		repeat(r, n, fmt.Sprintf("'SET', 'c:' .. i, 'v', 'PXAT', '%d'", due.UnixMilli()))
		return due
	}

	// stoppedTime returns a way to scan in which no time passes, for the scan or in the server's replies to PTTL. A
	// stall of the machine would otherwise smear a cliff over several seconds.
	stoppedTime := func(r *fixture.Redis) func(keyspace.Options, ...string) *report.Result {
		now := time.Now().Truncate(time.Millisecond)
		const pttl = `local due = redis.call('PEXPIRETIME', KEYS[1]) return due < 0 and due or due - ARGV[1]`
		address := fixture.StartRewriter(GinkgoTB(), r.Addr, func(args []string) []string {
			if args[0] == "PTTL" {
				return []string{"EVAL", pttl, "1", args[1], fmt.Sprint(now.UnixMilli())}
			}
			return args
		})
		return func(options keyspace.Options, fields ...string) *report.Result {
			GinkgoHelper()
			options.Clock = clocktesting.NewFakePassiveClock(now)
			return scanWith(at(address), policy(fields...), options)
		}
	}

	DescribeTable("reports and then repairs missing and long ones", func(flavor fixture.Flavor) {
		r := start(flavor)
		do(r, "MSET", "c:none", "v", "other", "v")
		do(r, "SET", "c:long", "v", "EX", 7200)
		do(r, "SET", "c:aeons", "v", "EX", int64(1e15))
		do(r, "SET", "c:fine", "v", "EX", 500)
		result := scan(r, reportTTL)
		Expect(outcomes(result, v1alpha1.KindMissingTTL)).To(Equal(byKey{"c:none": v1alpha1.OutcomeReported}))
		Expect(outcomes(result, v1alpha1.KindLongTTL)).To(Equal(byKey{"c:long": v1alpha1.OutcomeReported, "c:aeons": v1alpha1.OutcomeReported}))
		result = scan(r, repairTTL, `scan: {dryRun: true}`)
		Expect(outcomes(result, v1alpha1.KindMissingTTL)).To(Equal(byKey{"c:none": v1alpha1.OutcomeWouldRepair}))
		Expect(result.WouldRepair).To(BeEquivalentTo(3))

		result = scan(r, repairTTL)
		Expect([]int64{result.KeyFindings, result.Repaired, result.Remaining}).To(Equal([]int64{3, 3, 0}))
		Expect(findings(result, v1alpha1.KindMissingTTL)).To(ConsistOf(HaveField("Message", MatchRegexp(`^no TTL; new TTL 1[012]m`))))
		for key, bounds := range map[string][2]int{"c:none": {540, 720}, "c:long": {3420, 3600}, "c:aeons": {3420, 3600}, "c:fine": {440, 500}, "other": {-1, -1}} {
			Expect(do(r, "TTL", key)).To(And(BeNumerically(">=", bounds[0]), BeNumerically("<=", bounds[1])), key)
		}
	}, everyFlavor())

	Context("on Redis 8", func() {
		var r *fixture.Redis
		BeforeEach(func() { r = startDebug() })

		It("names a cliff's time and size, and spreads it without lengthening any TTL", func() {
			due := cliff(r, 5000, 20*time.Minute)
			scan := stoppedTime(r)
			result := scan(keyspace.Options{}, reportTTL)
			Expect(findings(result, v1alpha1.KindExpiryCliff)).To(ConsistOf(And(
				HaveField("Keys", int64(5000)), HaveField("Prefix", "c:"), HaveField("Time.Time", BeTemporally("~", due, time.Second)))))
			Expect(len(result.Forecast)).To(BeNumerically("<=", 240))

			result = scan(keyspace.Options{}, repairTTL)
			Expect(do(r, "EVAL", `for i = 1, 5000 do
  local earlier = ARGV[1] - redis.call('PEXPIRETIME', 'c:' .. i)
  if earlier < 0 or earlier > 121000 then return earlier end
end return 0`, 0, due.UnixMilli())).To(BeZero())
			Expect(findings(result, v1alpha1.KindExpiryCliff)).To(ConsistOf(HaveField("Outcome", v1alpha1.OutcomeRepaired)))
			Expect(reason(result)).To(Equal(v1alpha1.ReasonCompliant))
			Expect(scan(keyspace.Options{}, reportTTL).KeyFindings).To(BeZero())
		})

		It("makes no cliff when the jitter leaves no room", func() {
			repeat(r, 1500, "'SET', 'c:' .. i, 'v'")
			scan := stoppedTime(r)
			result := scan(keyspace.Options{}, `prefixes: [{prefix: "c:", ttl: {base: 10m, jitter: 0s, action: Repair}}]`)
			Expect([]int64{result.Repaired, result.Remaining}).To(Equal([]int64{800, 700}))
			Expect(findings(scan(keyspace.Options{}, reportTTL), v1alpha1.KindExpiryCliff)).To(BeEmpty())
		})

		It("keeps to the hourly budget", func() {
			populate(r, 1000, "c")
			var ledger v1alpha1.Ledger
			options := keyspace.Options{SaveLedger: func(_ context.Context, saved v1alpha1.Ledger) error { ledger = saved; return nil }}
			spec := policy(repairTTL, `scan: {maxRepairsPerHour: 250}`)
			result := scanWith(at(r.Addr), spec, options)
			Expect([]int64{result.Repaired, result.Remaining}).To(Equal([]int64{250, 750}))
			options.Ledger = ledger
			Expect(reason(scanWith(at(r.Addr), spec, options))).To(Equal(v1alpha1.ReasonBudgetExhausted))
			Expect(r.Client.Info(ctx, "keyspace").Val()).To(ContainSubstring("expires=250,"))
		})

		It("leaves a TTL that its owner has just set", func() {
			do(r, "SET", "c:none", "v")
			do(r, "SET", "c:long", "v", "EX", 7200)
			result := scanWith(at(r.Addr), policy(repairTTL), keyspace.Options{BeforeChange: func(context.Context) error {
				return errors.Join(r.Client.Expire(ctx, "c:none", 3000*time.Second).Err(), r.Client.Expire(ctx, "c:long", 200*time.Second).Err())
			}})
			Expect(result.Repaired).To(BeZero())
			Expect([]any{do(r, "TTL", "c:none"), do(r, "TTL", "c:long")}).To(HaveExactElements(BeNumerically(">", 2900), BeNumerically("<=", 200)))
		})

		DescribeTable("gives none to a key that its owner has just made something else", func(create, change []any) {
			do(r, create...)
			result := scanWith(at(r.Addr), policy(repairTTL), keyspace.Options{BeforeChange: func(context.Context) error { return r.Client.Do(ctx, change...).Err() }})
			Expect([]any{result.Repaired, do(r, "TTL", "c:1")}).To(Equal([]any{int64(0), int64(-1)}))
		},
			Entry("a stream with a group", []any{"XADD", "c:1", "*", "f", 1}, []any{"XGROUP", "CREATE", "c:1", "g", 0}),
			Entry("a hash whose field expires", []any{"HSET", "c:1", "f", 1}, []any{"HEXPIRE", "c:1", 36000, "FIELDS", 1, "f"}),
			Entry("another type", []any{"HSET", "c:1", "f", 1}, []any{"SET", "c:1", "v"}))

		It("cuts no more than the typo guard allowed when more keys appear between the walks", func() {
			repeat(r, 199, "'SET', 'c:' .. i, 'v', 'EX', 600")
			do(r, "SET", "c:long:0", "v", "EX", 7200)
			burst := sync.OnceFunc(func() { repeat(r, 50, "'SET', 'c:long:' .. i, 'v', 'EX', 7200") })
			result := scanWith(at(r.Addr), policy(`prefixes: [{prefix: "c:", ttl: {base: 10m, max: 1h, action: Repair}}]`), keyspace.Options{
				SaveLedger: func(context.Context, v1alpha1.Ledger) error { burst(); return nil },
			})
			Expect([]int64{result.Repaired, result.Remaining}).To(Equal([]int64{2, 49}))
		})

		It("repairs nothing once the hook refuses", func() {
			populate(r, 1000, "c")
			stop := errors.New("suspended")
			var asked atomic.Int64
			result, err := tryScan(ctx, at(r.Addr), policy(repairTTL), keyspace.Options{BeforeChange: func(context.Context) error {
				times := asked.Add(1)
				if times > 1 {
					return stop
				}
				return nil
			}})
			Expect(err).To(MatchError(stop))
			Expect(result.Repaired).To(And(BeNumerically("<=", 100), BeEquivalentTo(calls(r, "pexpire"))))
			Expect(result.Remaining).To(Equal(1000 - result.Repaired))
		})

		It("reads all of them on request, for coverage and for fitting limits", func() {
			cliff(r, 2000, time.Hour)
			populate(r, 10, "forever")
			Expect(scan(r).Prefixes).To(HaveEach(HaveField("WithoutTTL", BeNil())))
			result := stoppedTime(r)(keyspace.Options{AllTTLs: true})
			Expect(findings(result, v1alpha1.KindExpiryCliff)).To(ConsistOf(HaveField("Prefix", "c:")))
			Expect(result.Prefixes).To(HaveExactElements(HaveField("WithoutTTL", HaveValue(BeZero())), HaveField("WithoutTTL", HaveValue(BeEquivalentTo(10)))))
			Expect(result.Profiles[0]).To(And(HaveField("WithTTL", int64(2000)), HaveField("MaxTTL", BeNumerically("~", time.Hour, 2*fixture.Patience)), HaveField("P99Bytes", int64(64))))
			Expect(findings(result, v1alpha1.KindMissingTTL)).To(BeEmpty())
		})
	})
})
