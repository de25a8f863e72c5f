package scans

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// worker scans for one generation of one guard.
type worker struct {
	assignment
	inbox  *inbox
	runner *Runner
	key    client.ObjectKey
	log    *slog.Logger

	// These are set once, by setUp.
	spec     v1alpha1.CacheGuardSpec
	settings redisconn.Settings
	status   *statusStore
	triggers []trigger
	sinks    []sink
	// background counts the goroutines that triggers start.
	background sync.WaitGroup

	// The rest belongs to the goroutine of run.

	// baseline is the last full scan's result, with what partial scans have found since. It is nil until this worker
	// has completed a full scan, and from the start of the next until that is complete.
	baseline *report.Result
	// queue is where the next scan waits for its turn.
	queue queue
	// wakeAt is when to probe Redis and ask the triggers again, unless the worker is woken before.
	wakeAt time.Time
	// failures counts the times in a row that the worker could not probe Redis, start a scan or store the status.
	failures int
}

func newWorker(runner *Runner, key client.ObjectKey, assigned assignment) *worker {
	return &worker{
		assignment: assigned, inbox: newInbox(), runner: runner, key: key,
		log: runner.log.With("namespace", key.Namespace, "guard", key.Name),
	}
}

// run waits for a trigger, scans and publishes, until ctx ends.
func (w *worker) run(ctx context.Context) {
	defer w.background.Wait()
	guard, err := w.awaitGuard(ctx)
	if err != nil {
		return
	}
	w.setUp(ctx, guard)
	for {
		job, err := w.awaitTrigger(ctx)
		if err != nil {
			return
		}
		outcome := w.scan(ctx, job)
		err = w.publish(ctx, outcome)
		w.planWakeUp(ctx, errors.Join(outcome.obstacle(), err))
	}
}

// awaitGuard reads the guard from the API server, since the cache may lack the previous worker's last write. It keeps
// trying, and fails only when ctx ends.
func (w *worker) awaitGuard(ctx context.Context) (*v1alpha1.CacheGuard, error) {
	for failures := 1; ctx.Err() == nil; failures++ {
		var guard *v1alpha1.CacheGuard
		err := w.runner.callAPI(ctx, func(ctx context.Context) (err error) {
			guard, err = w.readGuard(ctx)
			return err
		})
		if err == nil {
			return guard, nil
		}
		wait := outageBackoff(failures)
		w.warnOfRetry(ctx, err, wait)
		sleep(ctx, w.runner.clock, wait, nil)
	}
	return nil, context.Cause(ctx)
}

// readGuard returns the guard as the API server has it, or errChanged if its spec is no longer this worker's.
func (w *worker) readGuard(ctx context.Context) (*v1alpha1.CacheGuard, error) {
	guard, err := w.runner.status.Read(ctx, w.key, w.uid)
	if err == nil && guard.Generation != w.generation {
		return nil, errChanged
	}
	return guard, err
}

// setUp takes over from the guard's previous worker, whose schedule and budget are in the status.
func (w *worker) setUp(ctx context.Context, guard *v1alpha1.CacheGuard) {
	w.spec, w.status = guard.Spec, newStatusStore(w.runner, guard)
	if w.secretsErr == nil {
		w.settings, w.secretsErr = w.secrets.Settings(guard)
		w.settings.PasswordSource = w.inbox.password
	}
	if last := guard.Status.LastScan; last != nil {
		w.queue = queueAfter(last.Duration.Std())
	}
	w.sinks = newSinks(w, guard)
	if !guard.Spec.Suspend {
		w.triggers = newTriggers(ctx, w, guard)
	}
}

// awaitTrigger returns the next scan, once it is due, and keeps RedisReachable up to date meanwhile. It fails only
// when ctx ends.
func (w *worker) awaitTrigger(ctx context.Context) (*job, error) {
	clock := w.runner.clock
	for {
		sleep(ctx, clock, w.wakeAt.Sub(clock.Now()), w.inbox.wakeUp)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if job := dueJob(w.triggers, clock.Now()); job != nil {
			return job, nil
		}
		_, err := w.probe(ctx)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		w.planWakeUp(ctx, errors.Join(err, w.status.save(ctx)))
	}
}

// publish tells the triggers how a job ended, and then the sinks, unless it was only postponed.
func (w *worker) publish(ctx context.Context, o *outcome) error {
	for _, t := range w.triggers {
		t.scanEnded(ctx, o)
	}
	if o.ending == postponed {
		return nil
	}
	var errs []error
	for _, s := range w.sinks {
		errs = append(errs, s.publish(ctx, o))
	}
	return errors.Join(errs...)
}

// planWakeUp sets wakeAt after a probe or a job. After an error the worker backs off, even if a scan is due.
func (w *worker) planWakeUp(ctx context.Context, err error) {
	now := w.runner.clock.Now()
	if err != nil {
		w.failures++
		wait := outageBackoff(w.failures)
		w.warnOfRetry(ctx, err, wait)
		w.wakeAt = now.Add(wait)
		return
	}
	w.failures, w.wakeAt = 0, now.Add(probePeriod)
	for _, t := range w.triggers {
		if job := t.next(); job != nil && job.at.Before(w.wakeAt) {
			w.wakeAt = job.at
		}
	}
}

func (w *worker) warnOfRetry(ctx context.Context, err error, wait time.Duration) {
	if ctx.Err() == nil && !isInterruption(err) {
		w.log.Warn("Cannot scan or report just now", "error", err.Error(), "retryIn", wait.String())
	}
}
