package cache

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

const (
	// The journal keeps an invalidation for one to two generations. A generation ends after generationAge with
	// every master in reach, or after generationSize ids.
	generationAge  = time.Minute
	generationSize = 50_000
	// maxPending leaves room for failures beside a replay of both generations.
	maxPending = 4 * generationSize
)

// journal holds two sets of invalidations: the recent ones, which a failover may lose, and the pending ones,
// which Redis is not known to have. Redis is not read for an id that is pending.
type journal[K ID] struct {
	now clock

	mu                sync.Mutex
	current, previous map[K]struct{}
	currentAge        time.Duration
	// pending holds the instant at which each id was last marked.
	pending map[K]time.Duration
	// overflowed is the last instant at which pending had no room for an id, or 0. While it is set, every id
	// counts as pending.
	overflowed atomic.Int64
}

func newJournal[K ID](now clock) *journal[K] {
	return &journal[K]{now: now, current: map[K]struct{}{}, pending: map[K]time.Duration{}}
}

// record adds to the recent invalidations.
func (j *journal[K]) record(ids ...K) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, id := range ids {
		if len(j.current) >= generationSize {
			j.rotate()
		}
		j.current[id] = struct{}{}
	}
}

// age counts time that passed with every master in reach.
func (j *journal[K]) age(by time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.currentAge += by
	if j.currentAge >= generationAge {
		j.rotate()
	}
}

func (j *journal[K]) rotate() { j.previous, j.current, j.currentAge = j.current, map[K]struct{}{}, 0 }

// replay marks every recent invalidation as pending.
func (j *journal[K]) replay() {
	j.mu.Lock()
	ids := slices.AppendSeq(slices.Collect(maps.Keys(j.current)), maps.Keys(j.previous))
	j.mu.Unlock()
	j.markPending(ids...)
}

func (j *journal[K]) markPending(ids ...K) {
	j.mu.Lock()
	defer j.mu.Unlock()
	now := j.now()
	for _, id := range ids {
		if _, known := j.pending[id]; known || len(j.pending) < maxPending {
			j.pending[id] = now
		} else {
			j.overflowed.Store(int64(now))
		}
	}
}

// clearPending notes that Redis took an invalidation sent at the given instant. An id marked since then stays pending.
func (j *journal[K]) clearPending(id K, sent time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.pending[id] < sent {
		delete(j.pending, id)
	}
}

func (j *journal[K]) isPending(id K) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, pending := j.pending[id]
	return pending || j.overflowed.Load() != 0
}

func (j *journal[K]) pendingIDs() []K {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Keys(j.pending))
}

// pendingCount counts an overflow as one more id.
func (j *journal[K]) pendingCount() float64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return float64(len(j.pending)) + collectors.Number(j.overflowed.Load() != 0)
}
