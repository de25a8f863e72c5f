package cache

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// maxKeyLength keeps absurdly long ids, which may come from users, out of Redis.
const maxKeyLength = 1024

const never = time.Duration(math.MaxInt64)

// answer is what a flight found.
type answer[V any] struct {
	value V
	err   error
	tier  Tier
	// asOf is an instant at or after which the value is known to have been current.
	asOf time.Duration
	// mayBeStale says that the key was changed or invalidated after asOf.
	mayBeStale bool
}

func (a *answer[V]) failed() bool { return a.err != nil && !errors.Is(a.err, ErrNotFound) }

// flight is one search for an id's value, in Redis and then in the database. As in singleflight, concurrent
// callers of this process share it.
type flight[K ID, V any] struct {
	leaseRequest[K]
	started time.Duration
	// changed is closed when the key changes. The flight then takes no more callers and caches nothing.
	changed chan struct{}
	// done is closed when answer is set.
	done   chan struct{}
	answer answer[V]

	// link leads to the key's master. It is nil if the flight does without Redis.
	link *link
	// tracked says that the link was reporting changes before Redis was read.
	tracked bool
}

func (c *Cache[K, V]) newFlight(id K) *flight[K, V] {
	return &flight[K, V]{id: id, started: c.now(), changed: make(chan struct{}), done: make(chan struct{})}
}

// fetch returns an answer for each id that is fresh enough for a call made at the given instant. That of a
// flight which started after the call always is, so no id takes more than two flights.
func (c *Cache[K, V]) fetch(ctx context.Context, ids []K, called time.Duration) (map[K]*answer[V], error) {
	for _, id := range ids {
		if length := len(c.store.key(id)); length > maxKeyLength {
			return nil, fmt.Errorf("cache: an id makes a key of %d bytes: the limit is %d", length, maxKeyLength)
		}
	}
	answers := make(map[K]*answer[V], len(ids))
	for len(ids) > 0 {
		flights, err := c.join(ctx, ids)
		if err != nil {
			return nil, err
		}
		ids = nil
		for _, f := range flights {
			switch a, err := f.await(ctx, called); {
			case err != nil:
				return nil, err
			case a == nil:
				ids = append(ids, f.id)
			default:
				answers[f.id] = a
				c.metrics.reads.WithLabelValues(string(a.tier)).Inc()
			}
		}
	}
	return answers, nil
}

// join returns the flight of each id, and starts those that are new.
func (c *Cache[K, V]) join(ctx context.Context, ids []K) ([]*flight[K, V], error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, ErrClosed
	}
	var all, fresh []*flight[K, V]
	for _, id := range ids {
		f := c.flights[id]
		if f == nil {
			f = c.newFlight(id)
			c.flights[id], fresh = f, append(fresh, f)
		}
		all = append(all, f)
	}
	runBatch := c.reads.Add(fresh...)
	if runBatch != nil {
		c.detach(ctx, runBatch)
	}
	return all, nil
}

// detach runs work in the background, with the values of ctx but not its cancellation.
// It is called with mu held.
func (c *Cache[K, V]) detach(ctx context.Context, work func(context.Context)) {
	c.background.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.config.LoadTimeout)
		defer cancel()
		defer context.AfterFunc(c.ctx, cancel)()
		work(ctx)
	})
}

// await returns the flight's answer, or nil if that may be older than a write that preceded the call.
func (f *flight[K, V]) await(ctx context.Context, called time.Duration) (*answer[V], error) {
	joinedLate := f.started < called
	var changed <-chan struct{}
	if joinedLate {
		changed = f.changed
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-changed:
		return nil, nil
	case <-f.done:
	}
	a := &f.answer
	switch {
	case a.failed():
		return nil, a.err
	case a.asOf < called && (a.mayBeStale || errors.Is(a.err, ErrNotFound) || called-a.asOf > maxStale):
		return nil, nil
	}
	return a, nil
}

// finish gives a flight's callers their answer. If keep is not nil and the key has not changed meanwhile, it
// enters the local tier. An absence never does: a value may be a second old, but a new id must be found at once.
func (c *Cache[K, V]) finish(f *flight[K, V], a answer[V], keep *entry[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flights[f.id] != f {
		a.mayBeStale = true
	} else {
		delete(c.flights, f.id)
		if keep != nil && a.err == nil && c.options.Load().LocalSize > 0 {
			keep.value = a.value
			c.local.put(f.id, keep)
		}
	}
	f.answer = a
	close(f.done)
}

// forget drops the ids from the local tier, and keeps their running flights from putting them back.
func (c *Cache[K, V]) forget(ids ...K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		c.local.remove(id)
		if f := c.flights[id]; f != nil {
			delete(c.flights, id)
			close(f.changed)
		}
	}
}

func (c *Cache[K, V]) forgetAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.local.clear()
	for _, f := range c.flights {
		close(f.changed)
	}
	clear(c.flights)
}
