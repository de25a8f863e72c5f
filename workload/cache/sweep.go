package cache

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/internal/keyname"
)

var globSymbol = regexp.MustCompile(`[*?[\]\\]`)

// recoverOverflow makes up for the failed invalidations that the journal had no room for, by invalidating
// every id that Redis holds. Until that succeeds, or those values have expired, reads do without Redis.
func (c *Cache[K, V]) recoverOverflow() {
	overflowed := time.Duration(c.journal.overflowed.Load())
	if overflowed == 0 {
		return
	}
	// A load may store its value behind the first sweep, before that sweep reaches its lease.
	err := c.sweep(c.ctx)
	if err == nil {
		err = c.sweep(c.ctx)
	}
	options := c.options.Load()
	if err == nil || c.now()-overflowed > max(options.TTL+options.Jitter, options.NullTTL) {
		c.journal.overflowed.CompareAndSwap(int64(overflowed), 0) // A later overflow needs a sweep of its own.
		return
	}
	c.logLimit.Do(func() {
		c.config.Logger.Warn("Too many invalidations failed and the cache's keys could not be swept, so reads do without Redis", "error", err)
	})
}

// sweep invalidates every id that has a value or a lease, on every master.
func (c *Cache[K, V]) sweep(ctx context.Context) error {
	for master := range *c.watcher.links.Load() {
		for cursor, done := uint64(0), false; !done; done = cursor == 0 {
			page, err := bounded.Call(ctx, c.config.RedisTimeout, func(ctx context.Context) (*redis.ScanCmd, error) {
				page := master.Scan(ctx, cursor, globSymbol.ReplaceAllString(c.config.Prefix, `\$0`)+"*", batchSize)
				return page, page.Err()
			})
			if err != nil {
				return fmt.Errorf("listing the keys: %w", err)
			}
			var keys []string
			keys, cursor = page.Val()
			for _, reply := range c.store.invalidate(ctx, c.store.idsOfKeys(keys), false) {
				if err := reply.Err(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// idsOfKeys returns the ids whose values or leases are among the keys.
func (s store[K]) idsOfKeys(keys []string) (ids []K) {
	for _, key := range keys {
		if value, isLease := keyname.Leased(s.prefix, key); isLease {
			key = value
		}
		if id, ours := s.id(key); ours {
			ids = append(ids, id)
		}
	}
	return ids
}
