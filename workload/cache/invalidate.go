package cache

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

const redeliverEvery = 100 * time.Millisecond

// Invalidate drops the ids' values everywhere. Call it after a change, creation or deletion is committed
// to the database. This process sees the change at once, even if Invalidate fails.
//
// An error means that Redis may still hold an old value. The Cache keeps trying for as long as it runs;
// to outlast a crash, record the ids with the change and call Invalidate until it succeeds.
func (c *Cache[K, V]) Invalidate(ctx context.Context, ids ...K) error {
	if c.ctx.Err() != nil {
		return ErrClosed
	}
	// Once now, as Redis may be slow, and once after, as a read may bring the old value back meanwhile.
	c.forget(ids...)
	defer c.forget(ids...)
	c.journal.remember(ids...)
	if err := c.deliver(ctx, ids, true); err != nil {
		return fmt.Errorf("cache: invalidating under %q: %w", c.config.Prefix, err)
	}
	return nil
}

// deliver removes the ids from Redis. After a batch with a failure it tries no more, and the journal
// owes all that were not removed.
func (c *Cache[K, V]) deliver(ctx context.Context, ids []K, announce bool) error {
	var failure error
	for batch := range slices.Chunk(ids, batchSize) {
		if failure != nil {
			c.journal.owe(batch...)
			continue
		}
		sent := clock()
		for i, reply := range c.store.invalidate(ctx, batch, announce) {
			if err := reply.Err(); err != nil {
				failure = cmp.Or(failure, err)
				c.journal.owe(batch[i])
				c.metrics.invalidations.WithLabelValues("error").Inc()
			} else {
				c.journal.settle(batch[i], sent)
				c.metrics.invalidations.WithLabelValues("ok").Inc()
			}
		}
	}
	return failure
}

// redeliver sends what the journal owes to the masters that can be reached, until the Cache is closed.
// It announces nothing: replicas would note each other's replays, and never forget them.
func (c *Cache[K, V]) redeliver() {
	for bounded.Sleep(c.ctx, redeliverEvery) {
		due := slices.DeleteFunc(c.journal.debts(), func(id K) bool {
			l := c.watcher.linkFor(c.ctx, c.store.key(id))
			return l == nil || !l.alive(clock())
		})
		_ = c.deliver(c.ctx, due, false) // What fails is still owed.
		if c.watcher.alive() {
			c.journal.age(redeliverEvery)
			c.recoverOverflow()
		}
	}
}

// onChange handles word from Redis that a key has changed, or that a replica has invalidated it.
func (c *Cache[K, V]) onChange(key string, invalidated bool) {
	id, ok := c.store.id(key)
	if !ok {
		return
	}
	c.forget(id)
	if invalidated {
		c.journal.remember(id)
	}
}
