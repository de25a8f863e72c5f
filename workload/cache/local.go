package cache

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

// entryOverhead is about what an entry and its place in the table take, beside the value.
const entryOverhead = 256

// entry is a value held in process.
type entry[V any] struct {
	value V
	size  int

	expires time.Duration
	// link, if set, reports changes to the key. The entry is valid only while that link is trusted.
	link  *link
	epoch uint64
	// refreshAt is the instant from which a read starts a refresh.
	refreshAt atomic.Int64
}

// local is the in-process tier.
type local[K ID, V any] struct {
	entries *otter.Cache[K, *entry[V]]
	// epoch rises to invalidate every entry at once.
	epoch atomic.Uint64
}

func newLocal[K ID, V any]() *local[K, V] {
	return &local[K, V]{entries: otter.Must(&otter.Options[K, *entry[V]]{
		MaximumWeight: 1,
		Weigher:       func(_ K, e *entry[V]) uint32 { return uint32(min(e.size+entryOverhead, math.MaxInt32)) },
		// By default, otter starts a goroutine for its maintenance, which would make a hit allocate.
		Executor: func(maintain func()) { maintain() },
	})}
}

func (l *local[K, V]) get(id K, now time.Duration) *entry[V] {
	e, ok := l.entries.GetIfPresent(id)
	if !ok || now >= e.expires || e.epoch != l.epoch.Load() || e.link != nil && !e.link.trusted(now) {
		return nil
	}
	return e
}

func (l *local[K, V]) put(id K, e *entry[V]) {
	e.epoch = l.epoch.Load()
	l.entries.Set(id, e)
}

func (l *local[K, V]) remove(id K) { l.entries.Invalidate(id) }

func (l *local[K, V]) clear() { l.epoch.Add(1) }

func (l *local[K, V]) resize(bytes int64) {
	l.entries.SetMaximum(uint64(max(bytes, 1)))
	if bytes == 0 {
		l.clear()
	}
}

func (l *local[K, V]) size() float64 { return float64(l.entries.WeightedSize()) }
