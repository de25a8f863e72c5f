package scans

import (
	"context"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/peers"
)

const (
	newPeerWait = 10 * time.Second
	newPeerPoll = 50 * time.Millisecond
)

// awaitNewPeers waits for the first probe of the other guards at this one's address. Guards are often applied together,
// and one counts as a peer only once it has logged in. The wait is short, since anybody can make a probe hang.
func (w *worker) awaitNewPeers(ctx context.Context, guard *v1alpha1.CacheGuard) error {
	clock := w.runner.clock
	deadline := clock.Now().Add(newPeerWait)
	for ctx.Err() == nil && clock.Now().Before(deadline) {
		waiting, err := peers.HasUnprobed(ctx, w.runner.status.Client, guard)
		if err != nil || !waiting {
			return err
		}
		sleep(ctx, clock, newPeerPoll, nil)
	}
	return context.Cause(ctx)
}
