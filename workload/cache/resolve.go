package cache

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// A replica that waits for another's load is woken by client tracking. It also polls, in case tracking
// is off or the loader fails.
const firstPoll, slowestPoll = 2 * time.Millisecond, 50 * time.Millisecond

// resolve finishes the flights whose values Redis holds, and passes the others on to resolveMisses.
func (c *Cache[K, V]) resolve(ctx context.Context, flights []*flight[K, V]) {
	runBatch := c.misses.Add(c.read(ctx, flights)...)
	if runBatch != nil {
		runBatch(ctx)
	}
}

// resolveMisses finishes flights through the filter, through the database, or by waiting for another replica's load.
func (c *Cache[K, V]) resolveMisses(ctx context.Context, flights []*flight[K, V]) {
	flights = c.filter(ctx, flights)
	for pause := firstPoll; len(flights) > 0; pause = min(2*pause, slowestPoll) {
		ours, theirs := c.acquire(ctx, flights)
		c.load(ctx, ours)
		if len(theirs) == 0 {
			return
		}
		// A change wakes the batch once. After that its channel stays closed, and must not make the loop spin.
		changed := theirs[0].changed
		select {
		case <-changed:
			changed = nil
		default:
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
			for _, f := range theirs {
				c.finish(f, answer[V]{err: fmt.Errorf("cache: waiting for another replica's load: %w", ctx.Err())}, nil)
			}
			return
		}
		flights = c.read(ctx, theirs)
	}
}

// route returns the link to an id's master, or nil if what Redis holds for it cannot be trusted now.
func (c *Cache[K, V]) route(ctx context.Context, id K) *link {
	l := c.watcher.linkFor(ctx, c.store.key(id))
	if l == nil || !l.trusted(c.now()) || c.journal.isPending(id) {
		return nil
	}
	return l
}

// split separates the flights that use Redis, with their lease requests, from those that do not.
func split[K ID, V any](flights []*flight[K, V]) (linked []*flight[K, V], requests []leaseRequest[K], direct []*flight[K, V]) {
	for _, f := range flights {
		if f.link == nil {
			direct = append(direct, f)
		} else {
			linked, requests = append(linked, f), append(requests, f.leaseRequest)
		}
	}
	return linked, requests, direct
}

// read finishes the flights whose values Redis holds, and returns the rest.
func (c *Cache[K, V]) read(ctx context.Context, flights []*flight[K, V]) []*flight[K, V] {
	for _, f := range flights {
		f.link = c.route(ctx, f.id)
		f.tracked, f.replaceBelow = f.link != nil && f.link.tracking.Load(), 0
	}
	linked, requests, rest := split(flights)
	asked := c.now()
	sameMaster := map[*link]bool{}
	for i, reply := range c.store.read(ctx, requests) {
		f := linked[i]
		// A link notices a failover only after a while, and the new master may have missed this id's creation.
		// So a null marker counts only if the master is still the same.
		isNull := reply.err == nil && string(reply.data) == nullMarker
		if _, known := sameMaster[f.link]; isNull && !known {
			sameMaster[f.link] = f.link.checkMaster(ctx, c.config.RedisTimeout) == nil
		}
		switch {
		case isNull && !sameMaster[f.link]:
			f.link = nil
		case reply.err == nil:
			if err := c.finishFromRedis(f, reply, asked); err == nil {
				continue
			}
			c.metrics.undecodable.Inc()
			f.replaceBelow = replaceAlways
		case redis.HasErrorPrefix(reply.err, "WRONGTYPE"):
			f.replaceBelow = replaceAlways
		case !errors.Is(reply.err, redis.Nil):
			c.bypass(ctx, f, reply.err)
		}
		rest = append(rest, f)
	}
	return rest
}

// finishFromRedis finishes a flight with what Redis holds, or returns an error if that is not a value of this cache.
func (c *Cache[K, V]) finishFromRedis(f *flight[K, V], reply readReply, asked time.Duration) error {
	value, size, err := decode[V](reply.data)
	a := answer[V]{value: value, err: err, tier: TierRedis, asOf: asked}
	if a.failed() {
		return err
	}
	options := c.options.Load()
	keep := &entry[V]{size: size + len(c.store.key(f.id)), expires: asked + options.TTL}
	refreshAt := never
	if reply.ttl >= 0 {
		keep.expires = asked + min(reply.ttl, maxTTL)
		if err == nil {
			refreshAt = keep.expires - options.refreshWindow()
		}
	}
	keep.refreshAt.Store(int64(refreshAt))
	if f.tracked {
		keep.link = f.link
	} else {
		keep.expires = min(keep.expires, asked+maxStale)
	}
	c.finish(f, a, keep)
	if asked > refreshAt {
		c.refresh(f.id)
	}
	return nil
}

// bypass takes a flight off Redis after a failed call. If Redis did not even answer, later reads skip it too.
func (c *Cache[K, V]) bypass(ctx context.Context, f *flight[K, V], err error) {
	c.metrics.redisErrors.Inc()
	c.logLimit.Do(func() { c.config.Logger.Warn("A call to Redis failed, so a read did without it", "error", err) })
	if !isReply(err) && ctx.Err() == nil {
		f.link.distrust()
	}
	f.link = nil
}

// filter finishes the flights whose ids are known not to exist, and returns the rest. The filter usually
// lives in Redis, so it is not asked about flights that do without Redis.
func (c *Cache[K, V]) filter(ctx context.Context, flights []*flight[K, V]) []*flight[K, V] {
	linked, _, rest := split(flights)
	if c.config.Filter == nil || len(linked) == 0 {
		return flights
	}
	asked := c.now()
	mayExist := c.config.Filter(ctx, idsOf(linked))
	for i, f := range linked {
		if i < len(mayExist) && !mayExist[i] {
			c.finish(f, answer[V]{err: ErrNotFound, tier: TierFilter, asOf: asked}, nil)
		} else {
			rest = append(rest, f)
		}
	}
	return rest
}

// acquire asks for the flights' leases. It returns those that this process is to load, and those that
// another replica is loading or has just loaded.
func (c *Cache[K, V]) acquire(ctx context.Context, flights []*flight[K, V]) (ours, theirs []*flight[K, V]) {
	linked, requests, ours := split(flights)
	for i, reply := range c.store.acquire(ctx, requests, c.options.Load().LoadLease) {
		f := linked[i]
		lease, err := reply.Text()
		if errors.Is(err, redis.Nil) {
			theirs = append(theirs, f)
			continue
		}
		if err != nil {
			c.bypass(ctx, f, err)
		}
		f.lease, ours = lease, append(ours, f)
	}
	return ours, theirs
}

func idsOf[K ID, V any](flights []*flight[K, V]) []K {
	ids := make([]K, len(flights))
	for i, f := range flights {
		ids[i] = f.id
	}
	return ids
}
