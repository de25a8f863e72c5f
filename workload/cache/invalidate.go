package cache

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

const retryEvery = 100 * time.Millisecond

// Invalidate drops the ids' values everywhere. Call it after a change, creation or deletion is committed
// to the database. This process sees the change at once, even if Invalidate fails.
//
// An error means that Redis may still hold an old value. The Cache keeps trying for as long as it runs;
// to outlast a crash, record the ids with the change and call Invalidate until it succeeds.
func (c *Cache[K, V]) Invalidate(ctx context.Context, ids ...K) error {
	if c.ctx.Err() != nil {
		return ErrClosed
	}
	// Forget before the call, as Redis may be slow, and after it, as a read may bring the old value back meanwhile.
	c.forget(ids...)
	defer c.forget(ids...)
	c.journal.record(ids...)
	if err := c.deliver(ctx, ids, true); err != nil {
		return fmt.Errorf("cache: invalidating under %q: %w", c.config.Prefix, err)
	}
	return nil
}

// deliver removes the ids from Redis, and with publish tells the other replicas. It stops after a batch with a
// failure, and marks as pending all the ids that were not removed.
func (c *Cache[K, V]) deliver(ctx context.Context, ids []K, publish bool) error {
	var failure error
	for batch := range slices.Chunk(ids, batchSize) {
		if failure != nil {
			c.journal.markPending(batch...)
			continue
		}
		sent := c.now()
		for i, reply := range c.store.invalidate(ctx, batch, publish) {
			if err := reply.Err(); err != nil {
				failure = cmp.Or(failure, err)
				c.journal.markPending(batch[i])
				c.metrics.invalidations.WithLabelValues("error").Inc()
			} else {
				c.journal.clearPending(batch[i], sent)
				c.metrics.invalidations.WithLabelValues("ok").Inc()
			}
		}
	}
	return failure
}

// retryPending sends the pending invalidations to the masters that can be reached, until the Cache is closed.
// It publishes nothing: replicas would record each other's replays in their journals, and never drop them.
func (c *Cache[K, V]) retryPending() {
	for bounded.Sleep(c.ctx, retryEvery) {
		due := slices.DeleteFunc(c.journal.pendingIDs(), func(id K) bool {
			l := c.watcher.linkFor(c.ctx, c.store.key(id))
			return l == nil || !l.alive(c.now())
		})
		_ = c.deliver(c.ctx, due, false) // What fails stays pending.
		if c.watcher.alive() {
			c.journal.age(retryEvery)
			c.recoverOverflow()
		}
	}
}

// onChange handles a report from Redis that a key has changed, or that a replica has invalidated it.
func (c *Cache[K, V]) onChange(key string, invalidated bool) {
	id, ok := c.store.id(key)
	if !ok {
		return
	}
	c.forget(id)
	if invalidated {
		c.journal.record(id)
	}
}
