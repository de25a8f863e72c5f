package scans

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
)

// intervalTrigger asks for a full scan scan.interval after the last one ended, and sooner if that one failed. It keeps
// the time in status.nextScanTime, so a restart moves no scan.
type intervalTrigger struct {
	clock    clock.PassiveClock
	status   *statusStore
	interval time.Duration
	due      time.Time
	// failures counts the full scans in a row that failed part-way.
	failures int
}

func newIntervalTrigger(w *worker, guard *v1alpha1.CacheGuard) *intervalTrigger {
	return &intervalTrigger{clock: w.runner.clock, status: w.status, interval: guard.Spec.Scan.Interval.Std(), due: storedDueTime(guard)}
}

func (t *intervalTrigger) next() *job { return &job{at: t.due} }

// scanStarting keeps a full scan due until one has completed or failed, whichever trigger asked for it.
func (t *intervalTrigger) scanStarting(j *job) {
	if j.isFull() {
		t.due = time.Time{}
	}
}

func (t *intervalTrigger) scanEnded(_ context.Context, o *outcome) {
	if !o.job.isFull() {
		return
	}
	switch o.ending {
	case completed:
		t.failures = 0
		t.scheduleIn(t.interval)
	case failed:
		t.failures++
		t.scheduleIn(min(t.interval, retryAfter(t.failures, o.result.Commands)))
	case unreachable:
		t.status.edit(func(guard *v1alpha1.CacheGuard) { guard.Status.NextScanTime = nil })
	}
}

func (t *intervalTrigger) scheduleIn(wait time.Duration) {
	t.due = t.clock.Now().Add(wait)
	// A stored time loses its fraction. Rounded down, it would bring the scan forward after a restart.
	stored := metav1.NewTime(t.due.Truncate(time.Second).Add(time.Second))
	t.status.edit(func(guard *v1alpha1.CacheGuard) { guard.Status.NextScanTime = &stored })
}

// storedDueTime returns when the status says that the next full scan is due. It is the zero time, which means at once,
// if no complete scan has covered the present spec.
func storedDueTime(guard *v1alpha1.CacheGuard) time.Time {
	scanned := status.Current(guard, v1alpha1.ConditionScanned)
	if scanned == nil || scanned.Status != metav1.ConditionTrue || guard.Status.NextScanTime == nil {
		return time.Time{}
	}
	return guard.Status.NextScanTime.Time
}

// retryAfter returns the wait after so many full scans in a row have failed, the last after sending so many commands.
// A scan that fails late costs as much as one that works, so from the third such failure the wait starts at a minute
// and doubles.
func retryAfter(failures int, commands int64) time.Duration {
	const quickRetries, fewCommands = 2, 10_000
	if failures <= quickRetries || commands <= fewCommands {
		return backoff(failures)
	}
	return longestBackoff << min(failures-quickRetries-1, 16)
}
