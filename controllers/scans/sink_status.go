package scans

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/words"
)

// recentUnlinks is how many deletions the status lists.
const recentUnlinks = 100

var scanConditions = []string{v1alpha1.ConditionScanned, v1alpha1.ConditionCompliant}

// statusSink writes a scan's report, its deletions and the conditions Scanned and Compliant.
type statusSink struct {
	store *statusStore
	clock clock.PassiveClock
}

func newStatusSink(w *worker) statusSink {
	s := statusSink{store: w.status, clock: w.runner.clock}
	s.store.edit(s.recordStart)
	return s
}

// recordStart clears what only a running worker can keep true, and explains a status that has no verdict yet.
func (s statusSink) recordStart(guard *v1alpha1.CacheGuard) {
	guard.Status.Progress, guard.Status.Ledger = nil, guard.Status.Ledger.At(s.clock.Now())
	reason, message := v1alpha1.ReasonScanPending, "The first scan has not ended: wait, and see status.progress"
	if guard.Spec.Suspend {
		guard.Status.NextScanTime = nil
		reason, message = v1alpha1.ReasonSuspended, "Scans are suspended: set spec.suspend to false"
	}
	if guard.Status.LastScan != nil {
		return
	}
	for _, kind := range scanConditions {
		if status.Current(guard, kind) == nil {
			status.Set(guard, kind, metav1.ConditionUnknown, reason, message)
		}
	}
}

// unlinked notes a deletion. The gate decides when it is stored.
func (s statusSink) unlinked(unlink v1alpha1.Unlink) {
	unlink.Prefix = "" // The API server does not keep it, so the status would never equal the stored one.
	s.store.edit(func(guard *v1alpha1.CacheGuard) {
		kept := guard.Status.RecentUnlinks[:min(len(guard.Status.RecentUnlinks), recentUnlinks-1)]
		guard.Status.RecentUnlinks = slices.Insert(kept, 0, unlink)
		guard.Status.TotalUnlinked++
	})
}

// publish leaves the last report standing after an interrupted scan, and after a partial one that did not complete.
// A partial scan never changes Scanned.
func (s statusSink) publish(ctx context.Context, o *outcome) error {
	s.store.edit(func(guard *v1alpha1.CacheGuard) {
		switch full := o.job.isFull(); {
		case full && o.ending == unreachable:
			recordMissedScan(guard, o.err)
		case full && o.ending != interrupted:
			guard.Status.Ledger = guard.Status.Ledger.At(s.clock.Now())
			recordReport(guard, o)
			recordScanned(guard, o)
		case o.ending == completed:
			recordReport(guard, o)
		}
	})
	return s.store.save(ctx)
}

func recordMissedScan(guard *v1alpha1.CacheGuard, err error) {
	message := "The scan could not start, and will be tried again. " + connectionProblem(err).Message
	status.Set(guard, v1alpha1.ConditionScanned, metav1.ConditionFalse, v1alpha1.ReasonScanFailed, message)
	status.Set(guard, v1alpha1.ConditionCompliant, metav1.ConditionUnknown, v1alpha1.ReasonScanFailed, message)
}

func recordScanned(guard *v1alpha1.CacheGuard, o *outcome) {
	if !o.lastScan.Complete {
		status.Set(guard, v1alpha1.ConditionScanned, metav1.ConditionFalse, v1alpha1.ReasonScanIncomplete,
			o.verdict.Message+" It is tried again within a minute: if this lasts, mend that cause.")
		return
	}
	status.Set(guard, v1alpha1.ConditionScanned, metav1.ConditionTrue, v1alpha1.ReasonScanComplete,
		fmt.Sprintf("Scanned %s in %s", words.Plural(o.lastScan.Keys, "key"), o.lastScan.Duration))
}

var compliantStatus = map[report.Compliance]metav1.ConditionStatus{
	report.Compliant: metav1.ConditionTrue, report.FindingsRemain: metav1.ConditionFalse, report.Unknown: metav1.ConditionUnknown,
}

func recordReport(guard *v1alpha1.CacheGuard, o *outcome) {
	guard.Status.LastScan = o.lastScan.DeepCopy()
	status.Set(guard, v1alpha1.ConditionCompliant, compliantStatus[o.verdict.Compliance], o.verdict.Reason, o.verdict.Message)
}
