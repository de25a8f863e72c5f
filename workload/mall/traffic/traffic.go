// Package traffic counts product views and unique visitors. A read only counts in process; the counts go
// to Redis in batches, and from there to the database.
package traffic

import (
	"context"
	"errors"
	"net/netip"
	"sync"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// maxVisitors is the most addresses that are kept between two calls of Push.
const maxVisitors = 100_000

// Counter counts for one replica. It is safe for concurrent use, except for Push.
type Counter struct {
	client redis.UniversalClient
	store  *store.Store
	locker *lock.Locker

	mu       sync.Mutex
	views    map[int64]int64
	visitors map[netip.Addr]struct{}

	// unsent are the batches that Redis has yet to take. Only Push uses them.
	unsent [][]byte
}

// New returns a counter. Call Push and Flush regularly.
func New(client redis.UniversalClient, db *store.Store, locker *lock.Locker) *Counter {
	return &Counter{client: client, store: db, locker: locker, views: map[int64]int64{}, visitors: map[netip.Addr]struct{}{}}
}

// Count records one view of a product that exists.
func (c *Counter) Count(productID int64, visitor netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.views[productID]++
	c.addVisitor(visitor)
}

// Visit records a visitor who views no product in particular.
func (c *Counter) Visit(visitor netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addVisitor(visitor)
}

func (c *Counter) addVisitor(visitor netip.Addr) {
	if len(c.visitors) < maxVisitors {
		c.visitors[visitor] = struct{}{}
	}
}

// Push sends what was counted to Redis. Views that Redis does not take are kept for the next call. Calls
// must not overlap.
func (c *Counter) Push(ctx context.Context) error {
	return errors.Join(c.pushViews(ctx), c.pushVisitors(ctx))
}

// swapOut returns one of the counter's maps, and leaves an empty one with room for as much.
func swapOut[K comparable, V any](c *Counter, counts *map[K]V) map[K]V {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := *counts
	*counts = make(map[K]V, len(taken))
	return taken
}
