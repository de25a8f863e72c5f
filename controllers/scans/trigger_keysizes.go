package scans

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/keyspace/source/keysizes"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

const (
	// shortestRest and longestRest bound the rest after a partial scan. The latter is far above any scan.interval.
	shortestRest = time.Second
	longestRest  = 1000 * time.Hour
	// shortestReconnect is the first wait after a watch has lost its connection.
	shortestReconnect = 5 * time.Second
)

// growthWatch says what a watch on INFO keysizes waits for.
type growthWatch struct {
	// baseline holds the histograms that growth is measured from. It is nil if the worker has yet to scan.
	baseline *facts.Baseline
	// notBefore is the end of the rest after the last partial scan.
	notBefore time.Time
	// mayScanFully allows a full scan for growth on servers that the baseline does not cover.
	mayScanFully bool
}

// keysizesTrigger is the early warning. Between scans it watches Redis 8's histograms of key lengths, and asks for
// a partial scan when keys grow to where they may break a limit.
type keysizesTrigger struct {
	worker *worker
	// awaitGrowth is pollHistograms. It is a field so that the timing can be tested with no server.
	awaitGrowth func(context.Context, growthWatch) (*job, error)

	// found gets the job of the present watch, and cancel ends that watch.
	found  *atomic.Pointer[job]
	cancel context.CancelFunc
	// rest is the pause after the last partial scan, which lasts until restEnd. It doubles until the next full scan,
	// so a server whose keys never stop growing gets only a few.
	rest    time.Duration
	restEnd time.Time
	// failures counts the partial scans in a row that did not complete.
	failures int
	// askedForFull says that this trigger asked for the full scan that is under way.
	askedForFull bool
}

func newKeysizesTrigger(ctx context.Context, w *worker, guard *v1alpha1.CacheGuard) *keysizesTrigger {
	t := &keysizesTrigger{worker: w}
	t.awaitGrowth = t.pollHistograms
	if w.secretsErr == nil && storedDueTime(guard).After(w.runner.clock.Now()) {
		t.startWatch(ctx, 0)
	}
	return t
}

func (t *keysizesTrigger) next() *job {
	if t.found == nil {
		return nil
	}
	return t.found.Load()
}

func (t *keysizesTrigger) scanStarting(j *job) {
	if j.isFull() && j == t.next() {
		t.askedForFull = true
	}
	if t.cancel != nil {
		t.cancel()
	}
	t.found, t.cancel = nil, nil
}

func (t *keysizesTrigger) scanEnded(ctx context.Context, o *outcome) {
	switch {
	case ctx.Err() != nil:
	case o.job.isFull():
		t.fullScanEnded(ctx, o)
	case o.ending == completed:
		t.failures = 0
		t.rest = min(max(2*t.rest, o.took, shortestRest), longestRest)
		t.restEnd = t.worker.runner.clock.Now().Add(t.rest)
		t.startWatch(ctx, 0)
	default:
		// The baseline is as it was, so the new watch notices the same growth again.
		t.failures++
		t.worker.log.Info("An early warning went unanswered", "retryIn", backoff(t.failures).String())
		t.startWatch(ctx, backoff(t.failures))
	}
}

// fullScanEnded watches again only after a complete scan. After any other, the interval trigger soon asks for one.
func (t *keysizesTrigger) fullScanEnded(ctx context.Context, o *outcome) {
	t.rest, t.restEnd, t.failures = 0, time.Time{}, 0
	if o.ending == completed {
		t.startWatch(ctx, 0)
	}
	if o.ending == completed || o.ending == failed {
		t.askedForFull = false
	}
}

// startWatch watches in the background, after a delay, and wakes the worker when keys have grown.
func (t *keysizesTrigger) startWatch(ctx context.Context, delay time.Duration) {
	w, found := t.worker, &atomic.Pointer[job]{}
	// Servers that are new each time, as behind a load balancer, must not cause one full scan after another.
	watch := growthWatch{notBefore: t.restEnd, mayScanFully: !t.askedForFull}
	if w.baseline != nil {
		watch.baseline = w.baseline.Baseline
	}
	ctx, t.cancel = context.WithCancel(ctx)
	t.found = found
	w.background.Go(func() {
		job := t.watch(ctx, watch, delay)
		if job != nil {
			found.Store(job)
			w.inbox.wakeUp.send()
		}
	})
}

// watch waits for growth, and reconnects as often as it must. It returns nil if ctx ends or growth cannot be watched.
func (t *keysizesTrigger) watch(ctx context.Context, watch growthWatch, delay time.Duration) *job {
	clock := t.worker.runner.clock
	for {
		sleep(ctx, clock, delay, nil)
		if ctx.Err() != nil {
			return nil
		}
		began := clock.Now()
		job, err := t.awaitGrowth(ctx, watch)
		if err == nil || errors.Is(err, keysizes.ErrUnavailable) {
			return job
		}
		delay = reconnectDelay(delay, clock.Since(began))
	}
}

// pollHistograms returns a job once keys have grown: a partial scan, or a full one if the baseline does not cover the
// servers, as after a restart or a failover.
func (t *keysizesTrigger) pollHistograms(ctx context.Context, watch growthWatch) (*job, error) {
	if watch.baseline != nil {
		types, err := t.grownTypes(ctx, watch.baseline, watch.notBefore)
		if err == nil {
			return &job{partial: func(settings redisconn.Settings) source.Source { return source.WalkTypes(settings, types) }}, nil
		}
		serversChanged := errors.Is(err, keysizes.ErrUnavailable) && len(watch.baseline.Keysizes) > 0
		if !serversChanged {
			return nil, err
		}
	}
	if !watch.mayScanFully {
		return nil, keysizes.ErrUnavailable
	}
	if _, err := t.grownTypes(ctx, nil, watch.notBefore); err != nil {
		return nil, err
	}
	return &job{}, nil
}

// grownTypes waits until keys have grown since a baseline, or since now if that is nil.
func (t *keysizesTrigger) grownTypes(ctx context.Context, since *facts.Baseline, notBefore time.Time) (types []string, err error) {
	w := t.worker
	watch := keysizes.Watch{Rules: scanpolicy.Of(w.spec).Rules, Since: since, NotBefore: notBefore, Clock: w.runner.clock}
	watch.OnStart = func() { w.log.Debug("Watching for keys that grow", "sinceLastScan", since != nil) }
	err = w.withRedis(ctx, func(ctx context.Context, settings redisconn.Settings) (err error) {
		types, err = keysizes.Await(ctx, settings, watch)
		return err
	})
	return types, err
}

// reconnectDelay returns the wait after a watch that broke, given the wait before it and how long it lasted. It doubles
// while watches break at once, up to the period of the probe, which reports the outage.
func reconnectDelay(waited, lasted time.Duration) time.Duration {
	if lasted > probePeriod {
		return shortestReconnect
	}
	return min(max(2*waited, shortestReconnect), probePeriod)
}
