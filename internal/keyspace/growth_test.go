package keyspace_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("Early warning", func() {
	var r *fixture.Redis
	BeforeEach(func() { r = startDebug() })
	await := func(last *keyspace.Result, patience time.Duration) (*keyspace.Growth, error) {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return keyspace.AwaitGrowth(bounded, at(r.Addr), last)
	}
	narrowed := func(last *keyspace.Result, fields ...string) *keyspace.Result {
		GinkgoHelper()
		growth, err := await(last, fixture.Patience)
		Expect(err).NotTo(HaveOccurred())
		return scanWith(at(r.Addr), policy(fields...), keyspace.Options{Growth: growth})
	}

	It("unlinks a new big key by scanning its type alone, and keeps the full scan's totals", func() {
		populate(r, 5000, "key")
		hash(r.Client, "big:first", 20_000)
		hash(r.Client, "report:hash", 2000)
		do(r, "SET", "report:string", strings.Repeat("x", 20_000))
		full := scan(r, unlinkBig)
		hash(r.Client, "big:second", 20_000)
		do(r, "CONFIG", "RESETSTAT")
		result := narrowed(full, unlinkBig)
		Expect(result.Narrowed).To(Equal([]string{"hash"}))
		Expect(calls(r, "memory|usage")).To(Equal(2))
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{
			"big:first": v1alpha1.OutcomeUnlinked, "big:second": v1alpha1.OutcomeUnlinked,
			"report:hash": v1alpha1.OutcomeReported, "report:string": v1alpha1.OutcomeReported,
		}))
		Expect([]int64{result.Keys, result.KeyFindings, result.Remaining, result.Unlinked}).To(Equal([]int64{5003, 4, 2, 2}))
		Expect(result.Prefixes[1:]).To(Equal(full.Prefixes[1:]))
		Expect(result.Prefixes[0]).To(And(HaveField("Prefix", "big:"), HaveField("Keys", int64(1)), HaveField("Unlinked", int64(2))))
		Expect(full.Findings).NotTo(ContainElement(HaveField("Key", "big:second")))
	})

	It("counts what a dry run would unlink once, whichever scan found it", func() {
		const dry = `scan: {dryRun: true}`
		hash(r.Client, "big:first", 200)
		repeat(r, 200, "'SADD', 'big:set', i")
		full := scan(r, unlinkBig, dry)
		hash(r.Client, "big:second", 20_000)
		result := narrowed(full, unlinkBig, dry)
		Expect([]int64{full.WouldUnlink, result.WouldUnlink, result.Prefixes[0].WouldUnlink}).To(Equal([]int64{2, 3, 3}))
	})

	It("stays quiet while keys are small, shrink or are already known", func() {
		hash(r.Client, "known", 5000)
		full := scan(r)
		populate(r, 1000, "small")
		repeat(r, 3000, "'HDEL', 'known', i")
		_, err := await(full, 2500*time.Millisecond)
		Expect(err).To(MatchError(context.DeadlineExceeded))
	})

	It("counts the other types' offenders towards the typo guard", func() {
		const typo = `prefixes: [{prefix: "user:", bigKey: {maxSize: 100, action: Unlink}}]`
		do(r, "DEBUG", "POPULATE", 80, "user", 120)
		full := scan(r, typo)
		hash(r.Client, "user:new", 200)
		Expect(reason(narrowed(full, typo))).To(Equal(keyspace.ReasonUnlinkBlocked))
		Expect(exists(r, "user:new")).To(BeTrue())
	})

	It("counts the other types' ordinary keys too, unless they have gone", func() {
		const guarded = `prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink}}]`
		for flushed, verdict := range map[bool]string{false: keyspace.ReasonCompliant, true: keyspace.ReasonUnlinkBlocked} {
			do(r, "FLUSHALL")
			populate(r, 2000, "big:small")
			full := scan(r, guarded)
			if flushed {
				do(r, "FLUSHALL")
			}
			for i := range 12 {
				hash(r.Client, fmt.Sprint("big:", i), 200)
			}
			Expect(reason(narrowed(full, guarded))).To(Equal(verdict))
		}
	})

	It("rests twice as long after each narrowed scan", func() {
		last, began := scan(r), time.Now()
		for i := range 4 {
			hash(r.Client, fmt.Sprint("grows:", i), 2000)
			last = narrowed(last)
		}
		Expect(time.Since(began)).To(BeNumerically(">", (1+1+2+4)*time.Second))
	})

	It("watches from the present when there is no earlier result", func() {
		hash(r.Client, "known", 5000)
		grown, spec := make(chan error, 1), policy()
		go func() { grown <- keyspace.AwaitAnyGrowth(ctx, at(r.Addr), spec) }()
		Consistently(grown, 1200*time.Millisecond).ShouldNot(Receive())
		Eventually(func() chan error {
			hash(r.Client, fmt.Sprint("new:", time.Now().UnixNano()), 2000)
			return grown
		}).WithPolling(300 * time.Millisecond).Should(Receive(Succeed()))
	})

	It("is not offered by other servers", func() {
		r = start(fixture.Valkey)
		_, err := await(scan(r), fixture.Patience)
		Expect(err).To(MatchError(keyspace.ErrNoEarlyWarning))
		Expect(keyspace.AwaitAnyGrowth(ctx, at(r.Addr), policy())).To(MatchError(keyspace.ErrNoEarlyWarning))
	})
})
