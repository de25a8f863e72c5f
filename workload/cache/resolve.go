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

// job is a flight on its way through the tiers, or a refresh, which has no flight.
type job[K ID, V any] struct {
	claim[K]
	flight *flight[K, V]
	// link leads to the key's master. It is nil once Redis is to be left out.
	link *link
	// tracked says that the link was reporting changes before Redis was read.
	tracked bool
}

// resolve takes a batch of flights through Redis, the filter and the database, and lands them all.
func (c *Cache[K, V]) resolve(ctx context.Context, flights []*flight[K, V]) {
	jobs := make([]*job[K, V], len(flights))
	for i, f := range flights {
		jobs[i] = &job[K, V]{claim: claim[K]{id: f.id}, flight: f}
	}
	if jobs = c.read(ctx, jobs); len(jobs) > 0 && c.config.LoadMany != nil {
		c.misses.Do(ctx, jobs...)
	} else {
		c.obtain(ctx, jobs)
	}
}

// obtain lands the jobs whose values Redis did not hold.
func (c *Cache[K, V]) obtain(ctx context.Context, jobs []*job[K, V]) {
	jobs = c.filter(ctx, jobs)
	for pause := firstPoll; len(jobs) > 0; pause = min(2*pause, slowestPoll) {
		ours, theirs := c.acquire(ctx, jobs)
		c.load(ctx, ours)
		if len(theirs) == 0 {
			return
		}
		changed := theirs[0].flight.changed
		select {
		case <-changed:
			changed = nil
		default:
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
			for _, j := range theirs {
				c.land(j.flight, answer[V]{err: fmt.Errorf("cache: waiting for another replica's load: %w", ctx.Err())}, nil)
			}
			return
		}
		jobs = c.read(ctx, theirs)
	}
}

// route returns the link to an id's master, or nil if what Redis holds for it cannot be believed now.
func (c *Cache[K, V]) route(ctx context.Context, id K) *link {
	l := c.watcher.linkFor(ctx, c.store.key(id))
	if l == nil || !l.trusted(clock()) || c.journal.owes(id) {
		return nil
	}
	return l
}

// split parts the jobs that use Redis from those that do not.
func split[K ID, V any](jobs []*job[K, V]) (linked []*job[K, V], claims []claim[K], direct []*job[K, V]) {
	for _, j := range jobs {
		if j.link == nil {
			direct = append(direct, j)
		} else {
			linked, claims = append(linked, j), append(claims, j.claim)
		}
	}
	return linked, claims, direct
}

// read lands the jobs whose values Redis holds, and returns the rest.
func (c *Cache[K, V]) read(ctx context.Context, jobs []*job[K, V]) []*job[K, V] {
	for _, j := range jobs {
		j.link = c.route(ctx, j.id)
		j.tracked, j.replaceBelow = j.link != nil && j.link.tracking.Load(), 0
	}
	linked, claims, rest := split(jobs)
	asked := clock()
	sameMaster := map[*link]bool{}
	for i, reply := range c.store.read(ctx, claims) {
		j := linked[i]
		// A link notices a failover only after a while, and the new master may have missed this id's creation.
		marked := reply.err == nil && string(reply.data) == absent
		if _, known := sameMaster[j.link]; marked && !known {
			sameMaster[j.link] = j.link.confirm(ctx, c.config.RedisTimeout) == nil
		}
		switch {
		case marked && !sameMaster[j.link]:
			j.link = nil
		case reply.err == nil && c.accept(j, reply, asked):
			continue
		case reply.err == nil || redis.HasErrorPrefix(reply.err, "WRONGTYPE"):
			j.replaceBelow = replaceAlways
		case !errors.Is(reply.err, redis.Nil):
			c.bypass(ctx, j, reply.err)
		}
		rest = append(rest, j)
	}
	return rest
}

// accept lands a job with what Redis holds, unless that is not a value of this cache.
func (c *Cache[K, V]) accept(j *job[K, V], reply stored, asked time.Duration) bool {
	value, size, err := decode[V](reply.data)
	a := answer[V]{value: value, err: err, tier: TierRedis, asOf: asked}
	if a.failed() {
		c.metrics.undecodable.Inc()
		return false
	}
	options := c.options.Load()
	keep := &entry[V]{size: size + len(c.store.key(j.id)), expires: asked + options.TTL}
	refreshAt := never
	if reply.ttl >= 0 {
		keep.expires = asked + min(reply.ttl, maxTTL)
		if err == nil {
			refreshAt = keep.expires - options.refreshWindow()
		}
	}
	keep.refreshAt.Store(int64(refreshAt))
	if j.tracked {
		keep.link = j.link
	} else {
		keep.expires = min(keep.expires, asked+maxStale)
	}
	c.land(j.flight, a, keep)
	if asked > refreshAt {
		c.refresh(j.id)
	}
	return true
}

// bypass takes a job off Redis after a failed call. If Redis did not even answer, later reads skip it too.
func (c *Cache[K, V]) bypass(ctx context.Context, j *job[K, V], err error) {
	c.metrics.redisErrors.Inc()
	c.complaints.Do(func() { c.config.Logger.Warn("A call to Redis failed, so a read did without it", "error", err) })
	if !isReply(err) && ctx.Err() == nil {
		j.link.distrust()
	}
	j.link = nil
}

// filter lands the jobs whose ids are known not to exist, and returns the rest. The filter is taken to
// live in Redis, so it is not asked about jobs that do without Redis.
func (c *Cache[K, V]) filter(ctx context.Context, jobs []*job[K, V]) []*job[K, V] {
	linked, _, rest := split(jobs)
	if c.config.Filter == nil || len(linked) == 0 {
		return jobs
	}
	asked := clock()
	mayExist := c.config.Filter(ctx, idsOf(linked))
	for i, j := range linked {
		if i < len(mayExist) && !mayExist[i] {
			c.land(j.flight, answer[V]{err: ErrNotFound, tier: TierFilter, asOf: asked}, nil)
		} else {
			rest = append(rest, j)
		}
	}
	return rest
}

// acquire asks for the jobs' leases. It returns the jobs that this process is to load, and those that
// another is loading or has just loaded.
func (c *Cache[K, V]) acquire(ctx context.Context, jobs []*job[K, V]) (ours, theirs []*job[K, V]) {
	linked, claims, ours := split(jobs)
	for i, reply := range c.store.acquire(ctx, claims, c.options.Load().LoadLease) {
		j := linked[i]
		lease, err := reply.Text()
		if errors.Is(err, redis.Nil) {
			theirs = append(theirs, j)
			continue
		}
		if err != nil {
			c.bypass(ctx, j, err)
		}
		j.lease, ours = lease, append(ours, j)
	}
	return ours, theirs
}

func idsOf[K ID, V any](jobs []*job[K, V]) []K {
	ids := make([]K, len(jobs))
	for i, j := range jobs {
		ids[i] = j.id
	}
	return ids
}
