package bloom

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

const (
	// Audits are spaced so that a slow Count or Scan keeps the database busy for a tenth of the time.
	auditEvery, slowestAudit = 500 * time.Millisecond, 10 * time.Second
	restPerWork              = 9
	countTimeout             = 30 * time.Second
	// addGrace is how long an Add may trail its row's commit before the filter is rebuilt.
	addGrace  = 250 * time.Millisecond
	pieceSize = 256 << 10

	flawMissing = "missing, damaged or built on another master"
)

// maintain audits the filter, and rebuilds it as needed, until the context ends.
func (f *Filter[K]) maintain(ctx context.Context) {
	for failing := false; ; {
		worked, err := f.tend(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			f.config.Logger.Warn("The Bloom filter could not be checked or rebuilt", "error", err)
		}
		failing = err != nil
		if !bounded.Sleep(ctx, min(max(restPerWork*worked, auditEvery), slowestAudit)) {
			return
		}
	}
}

// tend is one round of upkeep. It returns the time that the database spent on it.
func (f *Filter[K]) tend(ctx context.Context) (time.Duration, error) {
	found, err := f.audit(ctx)
	if err != nil || found.flaw == "" {
		return found.worked, err
	}
	build, shape := rand.Text(), shapeFor(*f.options.Load(), found.ids)
	if ours, err := f.store.begin(ctx, build, shape, found.flaw == flawMissing); !ours {
		return found.worked, err
	}
	started := time.Now()
	if err := f.rebuild(ctx, build, shape, found.ids); err != nil {
		f.store.abandon(ctx, build)
		f.metrics.rebuilds.WithLabelValues("error").Inc()
		return time.Since(started), fmt.Errorf("rebuilding: %w", err)
	}
	took := time.Since(started)
	f.metrics.rebuilds.WithLabelValues("ok").Inc()
	f.config.Logger.Info("Rebuilt the Bloom filter", "cause", found.flaw, "capacity", shape.Capacity, "duration", took)
	if found, err = f.audit(ctx); found.flaw != "" {
		return took, err
	}
	return found.worked, err
}

// finding is the result of an audit.
type finding struct {
	// flaw is the reason for a rebuild, if there is one.
	flaw string
	// ids is the database's count, and worked is how long that took.
	ids    int64
	worked time.Duration
}

// audit compares the filter with the database, and decides whether this process trusts it.
func (f *Filter[K]) audit(ctx context.Context) (found finding, err error) {
	failedAdds := f.failedAdds.Load()
	s, err := f.store.inspect(ctx)
	if s == nil {
		f.audited.Store(0)
	}
	if err != nil {
		return found, err
	}
	started := time.Now()
	if found.ids, err = f.count(ctx, countTimeout); err != nil {
		return found, fmt.Errorf("counting the ids: %w", err)
	}
	found.worked = time.Since(started)
	if s, err = f.reconcile(ctx, s, found.ids); err != nil {
		return found, err
	}
	switch {
	case s == nil:
		found.flaw = flawMissing
	case s.ids < found.ids:
		found.flaw = "ids were created without being added"
	default:
		f.audited.Store(failedAdds + 1)
		found.flaw = s.wear(*f.options.Load())
	}
	return found, nil
}

// reconcile takes the filter's state from before the database was counted, and returns its state once
// the innocent reasons for a different count are dealt with. It withdraws trust unless they agree.
func (f *Filter[K]) reconcile(ctx context.Context, s *state, ids int64) (*state, error) {
	var err error
	if s != nil && s.ids > ids {
		// Rows were deleted. Left in the count, they would hide as many missed creations.
		s, err = f.store.inspect(ctx, s.ids, ids)
	}
	// Additions may be on their way.
	if s != nil && s.ids < ids && bounded.Sleep(ctx, addGrace) {
		s, err = f.store.inspect(ctx)
	}
	if s == nil || s.ids < ids {
		f.audited.Store(0)
	}
	return s, err
}

// wear names the reason, if any, to replace a filter whose verdicts are still right.
func (s *state) wear(wanted Options) string {
	switch {
	case s.entries > int64(s.Capacity) && s.Capacity < maxCapacity:
		return "outgrown"
	case s.Capacity < wanted.Capacity || s.FalsePositivesPerMillion > wanted.FalsePositivesPerMillion:
		return "the options changed"
	case s.ttl < lifetime/2:
		return "due to expire"
	}
	return ""
}

// rebuild fills a build that holds the lease, and makes it the filter. An id committed before the lease
// was taken is in the scan, and one committed later is added to the draft.
func (f *Filter[K]) rebuild(ctx context.Context, build string, shape shape, counted int64) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f.background.Go(func() {
		for bounded.Sleep(ctx, buildLease/5) {
			if errors.Is(f.store.renew(ctx, build), errLeaseLost) {
				return
			}
		}
	})
	bitmap, ids := make([]byte, headerSize+shape.bits/8), int64(0)
	err := f.config.Scan(ctx, func(id K) {
		shape.set(bitmap, hashOf(id))
		ids++
	})
	if err != nil {
		return fmt.Errorf("scanning the ids: %w", err)
	}
	for offset := 0; offset < len(bitmap); offset += pieceSize {
		if err := f.store.upload(ctx, build, offset, bitmap[offset:min(offset+pieceSize, len(bitmap))]); err != nil {
			return err
		}
	}
	// Count may include ids since deleted, and the scan ids since created.
	return f.store.finish(ctx, build, max(counted, ids))
}
