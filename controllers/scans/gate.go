package scans

import (
	"context"
	"fmt"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/peers"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

// An hour's first storedSingly deletions, the whole default budget, are each stored before the next change is made,
// so that a crash keeps none out of the status but the one in flight. The rest are stored unlinkBatch at a time.
const storedSingly, unlinkBatch = 100, 20

// gate decides, before each change to Redis, whether a scan may go on. It is safe for concurrent use.
type gate struct {
	worker  *worker
	foreign []match.ForeignPrefix
	// When the scan began, the last hour had hourAtStart deletions, and status.totalUnlinked was totalAtStart.
	hourAtStart, totalAtStart int64
}

func newGate(w *worker, guard *v1alpha1.CacheGuard, foreign []match.ForeignPrefix) gate {
	lastHour, _ := guard.Status.Ledger.Spent(w.runner.clock.Now())
	return gate{worker: w, foreign: foreign, hourAtStart: lastHour, totalAtStart: guard.Status.TotalUnlinked}
}

// beforeChange returns an error if the next change must not be made.
func (g gate) beforeChange(ctx context.Context) error {
	if g.mustStoreUnlinks() {
		if err := g.worker.status.save(ctx); err != nil {
			return err
		}
	}
	return g.checkAuthority(ctx)
}

func (g gate) mustStoreUnlinks() bool {
	total, unsaved := g.worker.status.unlinkCounts()
	thisHour := g.hourAtStart + total - g.totalAtStart
	return unsaved >= unlinkBatch || unsaved > 0 && thisHour <= storedSingly
}

// checkAuthority confirms that this process leads, that the guard still exists with the same spec, and that no new
// peer governs its keys. A watch can lag, so it asks the API server itself. If that is away, nothing changes.
func (g gate) checkAuthority(ctx context.Context) error {
	runner := g.worker.runner
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if err := runner.lease.check(ctx); err != nil {
		return err
	}
	live, err := g.worker.readGuard(ctx)
	if err != nil {
		return fmt.Errorf("reading the guard before a change: %w", err)
	}
	foreign, err := peers.Prefixes(ctx, runner.status.Client, live)
	if err == nil && scanpolicy.Of(live.Spec).Rules.NewlyForeign(g.foreign, foreign) {
		return errNewPeer
	}
	return err
}
