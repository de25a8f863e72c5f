package keyspace_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("A scan that is stopped before a change", func() {
	var r *fixture.Redis
	errStopped := errors.New("suspended")
	BeforeEach(func() { r = startDebug() })
	// stoppedAfter scans until the gate has let so many pipelines pass.
	stoppedAfter := func(pipelines int64, fields ...string) *report.Result {
		GinkgoHelper()
		var asked atomic.Int64
		result, err := tryScan(ctx, at(r.Addr), policy(fields...), keyspace.Options{BeforeChange: func(context.Context) error {
			times := asked.Add(1)
			if times > pipelines {
				return errStopped
			}
			return nil
		}})
		Expect(err).To(MatchError(errStopped))
		return result
	}

	It("still counts and lists the TTLs that it found", func() {
		populate(r, 3000, "c")
		result := stoppedAfter(0, repairTTL)
		Expect([]int64{result.KeyFindings, result.Remaining}).To(Equal([]int64{3000, 3000}))
		Expect(findings(result, v1alpha1.KindMissingTTL)).To(And(HaveLen(100), HaveEach(saying("cut short"))))
	})

	It("still counts the TTLs of the keys that it unlinked", func() {
		populate(r, 10, "c")
		for i := range 4 {
			hash(r.Client, fmt.Sprint("c:big:", i), 101)
		}
		result := stoppedAfter(4, `prefixes: [{prefix: "c:", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}, ttl: {base: 1m, action: Repair}}]`)
		Expect([]int64{result.Unlinked, result.KeyFindings, result.Remaining}).To(Equal([]int64{4, 18, 10}))
	})

	It("still says what the budget leaves for later", func() {
		for i := range 40 {
			hash(r.Client, fmt.Sprint("big:", i), 101)
		}
		result := stoppedAfter(0, unlinkBig, `scan: {maxUnlinksPerHour: 5}`)
		Expect(result.Prefixes[0].OverBudget).To(BeEquivalentTo(35))
		Expect(checkNamed(result, v1alpha1.CheckChanges).Reason).To(Equal(v1alpha1.ReasonBudgetExhausted))
		Expect(findings(result, v1alpha1.KindBigKey)).To(HaveLen(40))
	})
})

var _ = It("A key that the recheck spared is listed, however many larger ones there are", func() {
	r := start(fixture.Redis8)
	repeat(r, 401, "'SET', 'other:' .. i, string.rep('x', 20000)")
	hash(r.Client, "big:1", 101)
	result := scanWith(at(r.Addr), policy(unlinkBig), keyspace.Options{BeforeChange: func(context.Context) error { return r.Client.Del(ctx, "big:1").Err() }})
	Expect(outcomes(result, v1alpha1.KindBigKey)).To(And(HaveLen(400), HaveKeyWithValue("big:1", v1alpha1.OutcomeSpared)))
})
