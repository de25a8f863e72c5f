package cache

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"
)

// maxKeyLength keeps ids from users out of Redis when they are absurd.
const maxKeyLength = 1024

const never = time.Duration(math.MaxInt64)

// answer is what a flight found.
type answer[V any] struct {
	value V
	err   error
	tier  Tier
	// asOf is an instant at or after which the value is known to have been current.
	asOf time.Duration
	// overtaken says that the value may have changed since asOf.
	overtaken bool
}

func (a *answer[V]) failed() bool { return a.err != nil && !errors.Is(a.err, ErrNotFound) }

// flight is the one search for an id's value that this process's callers share.
type flight[K ID, V any] struct {
	id      K
	started time.Duration
	// changed is closed when the key changes. The flight then takes no more callers and caches nothing.
	changed chan struct{}
	done    chan struct{}
	answer  answer[V]
}

// fetch returns an answer for each id that is good for a call made at the given instant. A flight that
// started after the call always is, so no id takes more than two.
func (c *Cache[K, V]) fetch(ctx context.Context, ids []K, called time.Duration) (map[K]*answer[V], error) {
	for _, id := range ids {
		if length := len(c.store.key(id)); length > maxKeyLength {
			return nil, fmt.Errorf("cache: an id makes a key of %d bytes: the limit is %d", length, maxKeyLength)
		}
	}
	answers := make(map[K]*answer[V], len(ids))
	for len(ids) > 0 {
		flights, err := c.board(ctx, ids)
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

// board returns the flight of each id, and starts those that are new.
func (c *Cache[K, V]) board(ctx context.Context, ids []K) ([]*flight[K, V], error) {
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
			f = &flight[K, V]{id: id, started: clock(), changed: make(chan struct{}), done: make(chan struct{})}
			c.flights[id], fresh = f, append(fresh, f)
		}
		all = append(all, f)
	}
	if len(fresh) > 0 {
		c.dispatch(ctx, fresh)
	}
	return all, nil
}

// dispatch has new flights resolved. With LoadMany, they join a batch that has yet to leave. A batch waits
// for no timer, only for the goroutines that are ready to run: so it grows with the load, and without load
// it delays nobody. Those that Redis then misses are gathered again, in resolve: they can afford to wait.
// dispatch is called with mu held.
func (c *Cache[K, V]) dispatch(ctx context.Context, flights []*flight[K, V]) {
	if c.gathering != nil && len(*c.gathering)+len(flights) <= batchSize {
		*c.gathering = append(*c.gathering, flights...)
		return
	}
	if c.config.LoadMany != nil {
		c.gathering = &flights
	}
	c.detach(ctx, func(ctx context.Context) {
		runtime.Gosched()
		c.mu.Lock()
		if c.gathering == &flights {
			c.gathering = nil
		}
		c.mu.Unlock()
		c.resolve(ctx, flights)
	})
}

// detach runs work in the background, with the values of ctx but not its end. It is called with mu held.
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
	case a.asOf < called && (a.overtaken || errors.Is(a.err, ErrNotFound) || called-a.asOf > maxStale):
		return nil, nil
	}
	return a, nil
}

// land ends a flight. If keep is not nil and the key has not changed meanwhile, it enters the local tier.
// An absence never does: a value may be a second old, but what exists must be found at once.
func (c *Cache[K, V]) land(f *flight[K, V], a answer[V], keep *entry[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flights[f.id] != f {
		a.overtaken = true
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

// forget drops what this process knows of the ids, or is about to learn from an earlier read.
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
