// Package traffic counts product views and unique visitors. A read only counts in process; the counts go
// to Redis in batches, and from there to the database.
package traffic

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"sync"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

const (
	shardCount = 16
	// A shard forgets further visitors, if Redis takes none for that long.
	maxShardVisitors = 8192
)

// Counter counts for one replica. It is safe for concurrent use.
type Counter struct {
	client redis.UniversalClient
	store  *store.Store
	locker *lock.Locker
	shards [shardCount]shard

	pushing sync.Mutex
	unsent  [][]byte
}

// shard holds a random share of the counts, so that readers of one hot product seldom meet at a mutex.
type shard struct {
	sync.Mutex
	views    map[int64]int64
	visitors map[netip.Addr]struct{}
	_        [40]byte // Each has a cache line of its own.
}

// New returns a counter. Call Push and Flush regularly.
func New(client redis.UniversalClient, db *store.Store, locker *lock.Locker) *Counter {
	c := &Counter{client: client, store: db, locker: locker}
	for i := range c.shards {
		c.shards[i].views, c.shards[i].visitors = map[int64]int64{}, map[netip.Addr]struct{}{}
	}
	return c
}

// Count notes one view of a product that exists.
func (c *Counter) Count(productID int64, visitor netip.Addr) {
	s := &c.shards[rand.N(shardCount)]
	s.Lock()
	defer s.Unlock()
	s.views[productID]++
	s.note(visitor)
}

// Visit notes a visitor who views no product in particular.
func (c *Counter) Visit(visitor netip.Addr) {
	s := &c.shards[rand.N(shardCount)]
	s.Lock()
	defer s.Unlock()
	s.note(visitor)
}

func (s *shard) note(visitor netip.Addr) {
	if len(s.visitors) < maxShardVisitors {
		s.visitors[visitor] = struct{}{}
	}
}

// Push sends what was counted to Redis. Views that Redis does not take are kept for the next call.
func (c *Counter) Push(ctx context.Context) error {
	c.pushing.Lock()
	defer c.pushing.Unlock()
	return errors.Join(c.pushViews(ctx), c.pushVisitors(ctx))
}

func (c *Counter) eachShard(visit func(*shard)) {
	for i := range c.shards {
		c.shards[i].Lock()
		visit(&c.shards[i])
		c.shards[i].Unlock()
	}
}
