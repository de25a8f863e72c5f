// Package cache is a typed read-through cache on Redis, with an in-process tier in front, that stays
// right with many replicas and under faults.
//
// Read with Get. After changing the database, call Invalidate. All replicas together load a key once, a
// value that changed while it was loaded is never cached, and no replica serves a value for more than a second
// after its invalidation. Without Redis, reads go to the database.
package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"cacheguard.dev/cacheguard/workload/internal/batch"
	"cacheguard.dev/cacheguard/workload/internal/keyname"
)

var (
	// ErrNotFound is what a loader returns, and what Get then returns, for an id that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrClosed is returned by a Cache that has been closed.
	ErrClosed = errors.New("cache: closed")
)

// Tier names what answered a read.
type Tier string

// The tiers, in the order in which they are asked.
const (
	TierLocal    Tier = "local"
	TierRedis    Tier = "redis"
	TierFilter   Tier = "filter"
	TierDatabase Tier = "database"
)

const (
	// maxStale is how long a value is served with nothing heard from Redis: the promised second, less a margin.
	maxStale = 900 * time.Millisecond
	// batchSize is the most ids in one pipeline or one call of LoadMany.
	batchSize = 500
	// maxMissWait is the longest that misses wait for an earlier load to end, while others join them.
	maxMissWait = time.Millisecond
)

// clock returns a monotonic time above zero. Every instant in this package is a reading of its cache's clock.
type clock func() time.Duration

var processStart = time.Now()

// systemClock reads the monotonic clock alone, at half the cost of time.Now.
func systemClock() time.Duration { return time.Since(processStart) }

// Cache holds values of type V, as JSON, by ids of type K. It is safe for concurrent use. Callers share
// the values that it returns, and must not change them.
type Cache[K ID, V any] struct {
	config  Config[K, V]
	options atomic.Pointer[Options]
	now     clock
	store   store[K]
	local   *local[K, V]
	watcher *watcher
	journal *journal[K]
	// reads batches flights on their way to Redis. misses batches those that Redis did not hold, which can
	// afford to wait for more.
	reads, misses *batch.Batcher[*flight[K, V], struct{}]
	metrics       *metrics
	// logLimit keeps an outage from flooding the log.
	logLimit rate.Sometimes

	ctx                  context.Context
	stop                 context.CancelFunc
	background           sync.WaitGroup
	freeKeys, unregister func()

	// mu orders the local tier's writes against invalidations, and new background work against Close.
	mu         sync.Mutex
	flights    map[K]*flight[K, V]
	refreshing map[K]struct{}
}

// New returns a running Cache on a standalone, Sentinel or Cluster client. It opens one more connection
// to each master, and waits up to RedisTimeout for that, but succeeds with Redis down.
func New[K ID, V any](client redis.UniversalClient, config Config[K, V]) (*Cache[K, V], error) {
	return newWithClock(client, config, systemClock)
}

func newWithClock[K ID, V any](client redis.UniversalClient, config Config[K, V], now clock) (*Cache[K, V], error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	c := &Cache[K, V]{
		config:     config,
		now:        now,
		store:      store[K]{client: client, prefix: config.Prefix, timeout: config.RedisTimeout},
		logLimit:   rate.Sometimes{Interval: 10 * time.Second},
		local:      newLocal[K, V](),
		journal:    newJournal[K](now),
		flights:    map[K]*flight[K, V]{},
		refreshing: map[K]struct{}{},
	}
	c.reads, c.misses = c.newBatcher(batch.NoWait, c.resolve), c.newBatcher(maxMissWait, c.resolveMisses)
	if err := c.SetOptions(config.Options); err != nil {
		return nil, err
	}
	c.watcher, err = newWatcher(client, subscription{
		prefix: config.Prefix, channel: c.store.channel(), logger: config.Logger, now: now,
		onChange: c.onChange, onFlush: c.forgetAll, onReconnect: c.journal.replay,
	})
	if err != nil {
		return nil, err
	}
	c.freeKeys, err = keyname.AddCache(client, config.Prefix, c.store.isValue)
	if err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	c.metrics, c.unregister, err = c.registerMetrics()
	if err != nil {
		c.freeKeys()
		return nil, fmt.Errorf("cache: %w", err)
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.background.Go(func() { c.watcher.run(c.ctx) })
	c.background.Go(c.retryPending)
	select {
	case <-c.watcher.started:
	case <-time.After(config.RedisTimeout):
	}
	return c, nil
}

// newBatcher returns a batcher for one step of a flight. Without LoadMany, callers share no batch: each load
// then has its own caller's context, and no error of another id.
func (c *Cache[K, V]) newBatcher(maxWait time.Duration, step func(context.Context, []*flight[K, V])) *batch.Batcher[*flight[K, V], struct{}] {
	size := batchSize
	if c.config.LoadMany == nil {
		size = 1
	}
	return batch.New(size, maxWait, func(ctx context.Context, flights []*flight[K, V]) struct{} {
		step(ctx, flights)
		return struct{}{}
	})
}

// Get returns the value of an id, or ErrNotFound, or the loader's error.
func (c *Cache[K, V]) Get(ctx context.Context, id K) (V, error) {
	value, _, err := c.Lookup(ctx, id)
	return value, err
}

// Lookup is Get, and also names the tier that gave the value or ErrNotFound.
func (c *Cache[K, V]) Lookup(ctx context.Context, id K) (value V, tier Tier, err error) {
	now := c.now()
	if e := c.hit(id, now); e != nil {
		return e.value, TierLocal, nil
	}
	answers, err := c.fetch(ctx, []K{id}, now)
	if err != nil {
		return value, "", err
	}
	return answers[id].value, answers[id].tier, answers[id].err
}

// GetMany returns the values of those ids that exist. It asks Redis in pipelines.
func (c *Cache[K, V]) GetMany(ctx context.Context, ids []K) (map[K]V, error) {
	now, values := c.now(), make(map[K]V, len(ids))
	var missed []K
	for _, id := range ids {
		if e := c.hit(id, now); e == nil {
			missed = append(missed, id)
		} else {
			values[id] = e.value
		}
	}
	for some := range slices.Chunk(missed, batchSize) {
		answers, err := c.fetch(ctx, some, now)
		if err != nil {
			return nil, err
		}
		for id, a := range answers {
			if a.err == nil {
				values[id] = a.value
			}
		}
	}
	return values, nil
}

// hit returns the in-process entry of an id, or nil. It starts a refresh of an entry that is about to expire.
func (c *Cache[K, V]) hit(id K, now time.Duration) *entry[V] {
	e := c.local.get(id, now)
	if e == nil {
		return nil
	}
	c.metrics.localReads.Inc()
	if due := e.refreshAt.Load(); int64(now) > due {
		// One of the readers moves the time on, so that a later read tries again if this refresh fails.
		first := e.refreshAt.CompareAndSwap(due, int64(now+c.options.Load().refreshWindow()/8))
		if first {
			c.refresh(id)
		}
	}
	return e
}

// SetOptions replaces the options. Keys already in Redis keep their TTLs.
func (c *Cache[K, V]) SetOptions(options Options) error {
	options, err := options.complete()
	if err != nil {
		return fmt.Errorf("cache: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.options.Store(&options)
	c.local.resize(options.LocalSize)
	return nil
}

// Close cancels running loads, waits for them, and removes the metrics. It leaves the client open.
func (c *Cache[K, V]) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.background.Wait()
	c.local.resize(0)
	c.unregister()
	c.freeKeys()
}
