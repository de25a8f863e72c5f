package scans

import (
	"context"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/metrics"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// A trigger decides when a guard is scanned. The worker calls its methods from one goroutine, and they must not block.
// One that watches something does so in worker.background, and sends inbox.wakeUp when it has a job.
type trigger interface {
	// next returns the job that the trigger asks for, or nil.
	next() *job
	// scanStarting is told of every job that the worker takes up, whichever trigger asked for it.
	scanStarting(*job)
	// scanEnded is told how that job ended, before the status is stored.
	scanEnded(context.Context, *outcome)
}

// newTriggers lists the triggers of a guard that is not suspended, those of full scans first. They last until ctx ends.
func newTriggers(ctx context.Context, w *worker, guard *v1alpha1.CacheGuard) []trigger {
	return []trigger{
		newRequestTrigger(ctx, w, guard),
		newIntervalTrigger(w, guard),
		newKeysizesTrigger(ctx, w, guard),
	}
}

// job is a scan that a trigger asks for. The zero value is a full scan, at once.
type job struct {
	// at is when it is due.
	at time.Time
	// partial makes it a partial scan, of the keys from the source that it returns. It needs the worker to have a baseline.
	partial func(redisconn.Settings) source.Source
}

func (j *job) isFull() bool { return j.partial == nil }

// source returns where the job's keys come from.
func (j *job) source(settings redisconn.Settings) source.Source {
	if j.isFull() {
		return source.Walk(settings)
	}
	return j.partial(settings)
}

// scope names the kind of scan in the metrics and the log.
func (j *job) scope() string {
	if j.isFull() {
		return metrics.ScopeFull
	}
	return metrics.ScopePartial
}

// dueJob returns the job of the first trigger that has one due, or nil.
func dueJob(triggers []trigger, now time.Time) *job {
	for _, t := range triggers {
		if job := t.next(); job != nil && !job.at.After(now) {
			return job
		}
	}
	return nil
}
