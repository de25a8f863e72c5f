package scans

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/clock"

	"cacheguard.dev/cacheguard/internal/keyspace"
)

// When many scans fall due together, they start a few at a time, which bounds memory. A scan gives up its turn,
// and runs on, as soon as it proves to have over fewKeys or has lasted turnLength: long scans keep no short one waiting.
const (
	turnsPerQueue = 16
	turnLength    = 3 * time.Second
	fewKeys       = 10_000
)

// mostMastersCharged is the most masters that one scan counts for, so that no Cluster takes all the memory.
const mostMastersCharged = 8

// queue is one of the lines in which scans wait, each with turns of its own. So a guard whose scans are short
// waits behind no slow server, nor behind one whose speed is not known yet.
type queue int

const (
	neverScanned queue = iota
	shortScans
	longScans
	queueCount
)

// queueAfter returns the queue for a guard whose last scan took so long.
func queueAfter(took time.Duration) queue {
	if took < turnLength {
		return shortScans
	}
	return longScans
}

// admission decides when the scans of all guards may start.
type admission struct {
	clock clock.WithDelayedExecution
	turns [queueCount]*semaphore.Weighted
	// masters counts the masters that long scans are walking.
	masters *semaphore.Weighted
}

// newAdmission lets long scans walk so many masters at once.
func newAdmission(clock clock.WithDelayedExecution, masters int64) *admission {
	a := &admission{clock: clock, masters: semaphore.NewWeighted(masters)}
	for q := range a.turns {
		a.turns[q] = semaphore.NewWeighted(turnsPerQueue)
	}
	return a
}

// awaitMemory holds a long scan back until there is memory for it, and returns the function that frees that again.
// Without it, enough healthy guards would run out of memory together, and stop each other's scans before any ended.
func (a *admission) awaitMemory(ctx context.Context, q queue, masters []keyspace.Server) (free func(), err error) {
	var keys int64
	for _, master := range masters {
		keys += master.KeysAtLogin
	}
	if q != longScans && keys <= fewKeys {
		return func() {}, nil
	}
	charged := int64(min(len(masters), mostMastersCharged))
	if err := a.masters.Acquire(ctx, charged); err != nil {
		return nil, context.Cause(ctx)
	}
	return func() { a.masters.Release(charged) }, nil
}

// awaitTurn waits for a turn to start a scan, and returns the function that ends it, which may be called many times.
func (a *admission) awaitTurn(ctx context.Context, q queue) (end func(), err error) {
	if err := a.turns[q].Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	release := sync.OnceFunc(func() { a.turns[q].Release(1) })
	timer := a.clock.AfterFunc(turnLength, release)
	return func() {
		timer.Stop()
		release()
	}, nil
}
