package cache

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// An invalidation is remembered for one to two generations. A generation ends after this much time
// with every master in reach, or this many ids.
const (
	generationAge  = time.Minute
	generationSize = 50_000
)

// journal holds the recent invalidations, which a failover may lose, and the debts: invalidations that
// Redis is not known to have.
type journal[K ID] struct {
	mu             sync.Mutex
	recent, former map[K]struct{}
	recentAge      time.Duration
	// owed holds the instant at which each debt last arose.
	owed     map[K]time.Duration
	maxDebts int
	// overflowed is the last instant at which a debt found no room, or 0. While it is set, every id is owed.
	overflowed time.Duration
}

func (j *journal[K]) remember(ids ...K) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, id := range ids {
		if j.recent == nil || len(j.recent) >= generationSize {
			j.rotate()
		}
		j.recent[id] = struct{}{}
	}
}

func (j *journal[K]) age(by time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.recentAge += by; j.recentAge >= generationAge {
		j.rotate()
	}
}

func (j *journal[K]) rotate() { j.former, j.recent, j.recentAge = j.recent, map[K]struct{}{}, 0 }

// replay makes a debt of every recent invalidation.
func (j *journal[K]) replay() {
	j.mu.Lock()
	ids := slices.AppendSeq(slices.Collect(maps.Keys(j.recent)), maps.Keys(j.former))
	j.mu.Unlock()
	j.owe(ids...)
}

func (j *journal[K]) owe(ids ...K) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.owed == nil {
		j.owed = map[K]time.Duration{}
	}
	now := clock()
	for _, id := range ids {
		if _, known := j.owed[id]; known || len(j.owed) < j.maxDebts {
			j.owed[id] = now
		} else {
			j.overflowed = now
		}
	}
}

// settle notes that Redis took an invalidation sent at the given instant. A later debt stands.
func (j *journal[K]) settle(id K, sent time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.owed[id] < sent {
		delete(j.owed, id)
	}
}

func (j *journal[K]) owes(id K) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, owed := j.owed[id]
	return owed || j.overflowed != 0
}

func (j *journal[K]) lastOverflow() time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.overflowed
}

// settleOverflow notes that the debts which found no room up to the given instant are paid. A later overflow stands.
func (j *journal[K]) settleOverflow(upTo time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.overflowed == upTo {
		j.overflowed = 0
	}
}

func (j *journal[K]) debts() []K {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Keys(j.owed))
}

// backlog counts the debts, and an overflow as one more.
func (j *journal[K]) backlog() float64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.overflowed != 0 {
		return float64(len(j.owed) + 1)
	}
	return float64(len(j.owed))
}
