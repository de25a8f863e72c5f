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
	idlePerBusy              = 9
	countTimeout             = 30 * time.Second
	// addGrace is how long an Add may trail its row's commit before the filter is rebuilt.
	addGrace  = 250 * time.Millisecond
	chunkSize = 256 << 10

	reasonMissing = "missing, damaged or built on another master"
)

// maintain audits the filter, and rebuilds it as needed, until the context ends.
func (f *Filter[K]) maintain(ctx context.Context) {
	for failing := false; ; {
		databaseTime, err := f.maintainOnce(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			f.config.Logger.Warn("The Bloom filter could not be checked or rebuilt", "error", err)
		}
		failing = err != nil
		if !bounded.Sleep(ctx, min(max(idlePerBusy*databaseTime, auditEvery), slowestAudit)) {
			return
		}
	}
}

// maintainOnce audits the filter and rebuilds it if needed. It returns the time that the database spent on it.
func (f *Filter[K]) maintainOnce(ctx context.Context) (time.Duration, error) {
	result, err := f.audit(ctx)
	if err != nil || result.rebuildReason == "" {
		return result.databaseTime, err
	}
	build, shape := rand.Text(), shapeFor(*f.options.Load(), result.ids)
	leased, err := f.store.begin(ctx, build, shape, result.rebuildReason == reasonMissing)
	if !leased {
		return result.databaseTime, err
	}
	started := time.Now()
	if err := f.rebuild(ctx, build, shape, result.ids); err != nil {
		f.store.abandon(ctx, build)
		f.metrics.rebuilds.WithLabelValues("error").Inc()
		return time.Since(started), fmt.Errorf("rebuilding: %w", err)
	}
	took := time.Since(started)
	f.metrics.rebuilds.WithLabelValues("ok").Inc()
	f.config.Logger.Info("Rebuilt the Bloom filter", "cause", result.rebuildReason, "capacity", shape.Capacity, "duration", took)
	result, err = f.audit(ctx)
	if result.rebuildReason != "" {
		return took, err
	}
	return result.databaseTime, err
}

// auditResult is what an audit found.
type auditResult struct {
	// rebuildReason is empty if the filter needs no rebuild.
	rebuildReason string
	// ids is the database's count, and databaseTime is how long that took.
	ids          int64
	databaseTime time.Duration
}

// audit compares the filter with the database, and decides whether this process trusts it.
func (f *Filter[K]) audit(ctx context.Context) (result auditResult, err error) {
	failedAdds := f.failedAdds.Load()
	s, err := f.store.inspect(ctx)
	if s == nil {
		f.trustedBelow.Store(0)
	}
	if err != nil {
		return result, err
	}
	started := time.Now()
	result.ids, err = f.count(ctx, countTimeout)
	if err != nil {
		return result, fmt.Errorf("counting the ids: %w", err)
	}
	result.databaseTime = time.Since(started)
	s, err = f.reconcile(ctx, s, result.ids)
	if err != nil {
		return result, err
	}
	switch {
	case s == nil:
		result.rebuildReason = reasonMissing
	case s.ids < result.ids:
		result.rebuildReason = "ids were created without being added"
	default:
		f.trustedBelow.Store(failedAdds + 1)
		result.rebuildReason = s.refreshReason(*f.options.Load())
	}
	return result, nil
}

// reconcile takes the filter's state from before the database was counted, and returns its state after
// allowing for deleted rows and for calls of Add under way. It withdraws trust if the filter still lacks ids.
func (f *Filter[K]) reconcile(ctx context.Context, s *state, ids int64) (*state, error) {
	var err error
	if s != nil && s.ids > ids {
		// Rows were deleted. Left in the count, they would hide as many missed creations.
		s, err = f.store.inspect(ctx, s.ids, ids)
	}
	if s != nil && s.ids < ids {
		bounded.Sleep(ctx, addGrace) // Additions may be on their way.
		s, err = f.store.inspect(ctx)
	}
	if s == nil || s.ids < ids {
		f.trustedBelow.Store(0)
	}
	return s, err
}

// refreshReason names the reason, if any, to replace a filter whose verdicts are still right.
func (s *state) refreshReason(wanted Options) string {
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
	f.background.Go(func() { // An upload with no chunk only renews the lease.
		for bounded.Sleep(ctx, buildLease/5) {
			if err := f.store.runLeased(ctx, uploadScript, build, buildLease.Milliseconds()); errors.Is(err, errLeaseLost) {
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
	for offset := 0; offset < len(bitmap); offset += chunkSize {
		chunk := bitmap[offset:min(offset+chunkSize, len(bitmap))]
		if err := f.store.runLeased(ctx, uploadScript, build, buildLease.Milliseconds(), offset, chunk); err != nil {
			return err
		}
	}
	// Count may include ids since deleted, and the scan ids since created.
	return f.store.runLeased(ctx, finishScript, build, max(counted, ids), lifetime.Milliseconds())
}
