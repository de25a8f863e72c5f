package keyspace_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/keyspace/source/keysizes"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
	"cacheguard.dev/cacheguard/test/fixture"
)

func awaitGrowth(ctx context.Context, settings redisconn.Settings, spec v1alpha1.CacheGuardSpec, since *facts.Baseline) ([]string, error) {
	return keysizes.Await(ctx, settings, keysizes.Watch{Rules: scanpolicy.Of(spec).Rules, Since: since})
}

// scanGrown waits for keys to grow, and runs the partial scan that the operator then would.
func scanGrown(scanning, watching redisconn.Settings, spec v1alpha1.CacheGuardSpec, last *report.Result) *report.Result {
	GinkgoHelper()
	bounded, cancel := context.WithTimeout(ctx, fixture.Patience)
	defer cancel()
	types, err := awaitGrowth(bounded, watching, spec, last.Baseline)
	Expect(err).NotTo(HaveOccurred())
	result, err := keyspace.Scan(ctx, source.WalkTypes(scanning, types), scanpolicy.Of(spec), keyspace.Options{Baseline: last.Baseline})
	Expect(err).NotTo(HaveOccurred())
	return result
}

var _ = Describe("Early warning", func() {
	var r *fixture.Redis
	BeforeEach(func() { r = startDebug() })
	await := func(last *report.Result, patience time.Duration) error {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_, err := awaitGrowth(bounded, at(r.Addr), policy(), last.Baseline)
		return err
	}
	combined := func(last *report.Result, fields ...string) *report.Result {
		GinkgoHelper()
		return report.Combine(last, scanGrown(at(r.Addr), at(r.Addr), policy(fields...), last))
	}

	It("unlinks a new big key by scanning its type alone, and keeps the full scan's totals", func() {
		populate(r, 5000, "key")
		hash(r.Client, "big:first", 20_000)
		hash(r.Client, "report:hash", 2000)
		do(r, "SET", "report:string", strings.Repeat("x", 20_000))
		full := scan(r, unlinkBig)
		hash(r.Client, "big:second", 20_000)
		do(r, "CONFIG", "RESETSTAT")
		before := toJSON(full)
		partial := scanGrown(at(r.Addr), at(r.Addr), policy(unlinkBig), full)
		Expect(partial).To(And(HaveField("Types", ConsistOf("hash")), HaveField("Keys", int64(2)), HaveField("Unlinked", int64(1))))
		result := report.Combine(full, partial)
		Expect(calls(r, "memory|usage")).To(Equal(2))
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{
			"big:first": v1alpha1.OutcomeUnlinked, "big:second": v1alpha1.OutcomeUnlinked,
			"report:hash": v1alpha1.OutcomeReported, "report:string": v1alpha1.OutcomeReported,
		}))
		Expect([]int64{result.Keys, result.KeyFindings, result.Remaining, result.Unlinked}).To(Equal([]int64{5003, 4, 2, 2}))
		Expect(result.Prefixes[1:]).To(Equal(full.Prefixes[1:]))
		Expect(result.Prefixes[0]).To(And(HaveField("Prefix", "big:"), HaveField("Keys", int64(1)), HaveField("Unlinked", int64(2))))
		Expect(toJSON(full)).To(Equal(before))
	})

	It("counts what a dry run would unlink once, whichever scan found it", func() {
		const dry = `scan: {dryRun: true}`
		hash(r.Client, "big:first", 200)
		repeat(r, 200, "'SADD', 'big:set', i")
		full := scan(r, unlinkBig, dry)
		hash(r.Client, "big:second", 20_000)
		result := combined(full, unlinkBig, dry)
		Expect([]int64{full.WouldUnlink, result.WouldUnlink, result.Prefixes[0].WouldUnlink}).To(Equal([]int64{2, 3, 3}))
	})

	It("stays quiet while keys are small, shrink or are already known", func() {
		hash(r.Client, "known", 5000)
		full := scan(r)
		populate(r, 1000, "small")
		repeat(r, 3000, "'HDEL', 'known', i")
		err := await(full, 2500*time.Millisecond)
		Expect(err).To(MatchError(context.DeadlineExceeded))
	})

	It("counts the other types' offenders towards the typo guard", func() {
		const typo = `prefixes: [{prefix: "user:", bigKey: {maxSize: 100, action: Unlink}}]`
		do(r, "DEBUG", "POPULATE", 80, "user", 120)
		full := scan(r, typo)
		hash(r.Client, "user:new", 200)
		Expect(reason(combined(full, typo))).To(Equal(v1alpha1.ReasonUnlinkBlocked))
		Expect(exists(r, "user:new")).To(BeTrue())
	})

	It("counts the other types' ordinary keys too, unless they have gone", func() {
		const guarded = `prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink}}]`
		for flushed, verdict := range map[bool]string{false: v1alpha1.ReasonCompliant, true: v1alpha1.ReasonUnlinkBlocked} {
			do(r, "FLUSHALL")
			populate(r, 2000, "big:small")
			full := scan(r, guarded)
			if flushed {
				do(r, "FLUSHALL")
			}
			for i := range 12 {
				hash(r.Client, fmt.Sprint("big:", i), 200)
			}
			Expect(reason(combined(full, guarded))).To(Equal(verdict))
		}
	})

	It("changes nothing without a full scan's counts", func() {
		hash(r.Client, "big:new", 20_000)
		result, err := keyspace.Scan(ctx, source.WalkTypes(at(r.Addr), []string{"hash"}), scanpolicy.Of(policy(unlinkBig)), keyspace.Options{})
		Expect(err).NotTo(HaveOccurred())
		Expect(findings(result, v1alpha1.KindBigKey)).To(ConsistOf(And(HaveField("Outcome", v1alpha1.OutcomeReported), saying("no full scan"))))
		Expect(exists(r, "big:new")).To(BeTrue())
	})

	// watch starts a watch from the present, and returns once it has begun.
	watch := func(w keysizes.Watch) <-chan []string {
		started, grown := make(chan struct{}), make(chan []string, 1)
		w.Rules, w.OnStart = match.NewRules(nil), func() { close(started) }
		watching, stop := context.WithCancel(ctx)
		DeferCleanup(stop)
		go func() {
			if types, err := keysizes.Await(watching, at(r.Addr), w); err == nil {
				grown <- types
			}
		}()
		Eventually(started).Should(BeClosed())
		return grown
	}
	// awaitPolls returns when the watch has acted on a reading that was taken after the call.
	awaitPolls := func() {
		before := calls(r, "info")
		// Each look at the count is an INFO too.
		looks := 1
		Eventually(func() int { looks++; return calls(r, "info") - before - (looks - 1) }).Should(BeNumerically(">=", 2))
	}

	It("watches from the present when there is no earlier result", func() {
		hash(r.Client, "known", 5000)
		grown := watch(keysizes.Watch{})
		awaitPolls()
		Expect(grown).NotTo(Receive())
		repeat(r, 6000, "'SADD', 'new', i")
		Eventually(grown).Should(Receive(ConsistOf("set")))
	})

	It("keeps growth to itself until the rest is over", func() {
		clock := clocktesting.NewFakeClock(time.Now())
		grown := watch(keysizes.Watch{Clock: clock, NotBefore: clock.Now().Add(time.Hour)})
		hash(r.Client, "new", 2000)
		awaitPolls()
		Expect(grown).NotTo(Receive())
		clock.Step(time.Hour)
		Eventually(grown).Should(Receive(ConsistOf("hash")))
	})

	It("is not offered by other servers", func() {
		r = start(fixture.Valkey)
		err := await(scan(r), fixture.Patience)
		Expect(err).To(MatchError(keysizes.ErrUnavailable))
		Expect(awaitGrowth(ctx, at(r.Addr), policy(), nil)).Error().To(MatchError(keysizes.ErrUnavailable))
	})
})
