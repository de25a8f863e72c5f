package cache

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

const (
	// parallelLoads is the most calls of Load that one batch makes at a time.
	parallelLoads = 8
	// parallelRefreshes keeps work that nobody waits for from crowding the database.
	parallelRefreshes = 4
)

// load reads the jobs' values from the database, gives them to Redis where a lease still stands, and
// lands the flights.
func (c *Cache[K, V]) load(ctx context.Context, jobs []*job[K, V]) {
	if len(jobs) == 0 {
		return
	}
	options := c.options.Load()
	leased, claims, direct := split(jobs)
	jobs = append(leased, direct...) //nolint:gocritic // Leased jobs come first, in the order of their claims.
	c.metrics.unleasedLoads.Add(float64(len(direct)))
	stopRenewing := c.renew(ctx, claims, options.LoadLease)
	answers := c.query(ctx, idsOf(jobs))
	fills, sizes := make([]fill[K], len(jobs)), make([]int, len(jobs))
	for i, j := range jobs {
		fills[i].claim = j.claim
		if a := &answers[i]; !a.failed() {
			var err error
			fills[i].ttl = options.lifetime(a.err == nil)
			if fills[i].data, sizes[i], err = encode(a.value, a.err == nil); err != nil {
				a.err = fmt.Errorf("cache: encoding the value of %q: %w", c.store.key(j.id), err)
			}
		}
	}
	stopRenewing()

	// Leases are handed back even if the load was cancelled, so that nobody waits for them to expire.
	ctx = context.WithoutCancel(ctx)
	filled := clock()
	for i, reply := range c.store.fill(ctx, fills[:len(leased)]) {
		switch held, err := reply.Bool(); {
		case err != nil:
			c.bypass(ctx, jobs[i], err)
		case held:
			answers[i].asOf = filled
		default:
			answers[i].overtaken = true
			c.metrics.discardedLoads.Inc()
		}
	}
	for i, j := range jobs {
		a := answers[i]
		// A value that went to Redis is not kept: the report of that write cannot be told from the report
		// of a later one. The next read brings it in.
		var keep *entry[V]
		if j.link == nil && !a.failed() {
			keep = &entry[V]{size: sizes[i] + len(c.store.key(j.id)), expires: a.asOf + min(maxStale, fills[i].ttl)}
			keep.refreshAt.Store(int64(never))
		}
		if j.flight != nil {
			c.land(j.flight, a, keep)
		} else if a.failed() && c.ctx.Err() == nil {
			c.config.Logger.Warn("A value could not be refreshed before its expiry", "error", a.err)
		}
	}
}

// renew keeps leases from expiring until the returned function is called.
func (c *Cache[K, V]) renew(ctx context.Context, claims []claim[K], lease time.Duration) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	if len(claims) > 0 {
		c.background.Go(func() {
			for bounded.Sleep(ctx, lease/3) {
				c.store.renew(ctx, claims, lease)
			}
		})
	}
	return stop
}

// query returns the database's answer for each id.
func (c *Cache[K, V]) query(ctx context.Context, ids []K) []answer[V] {
	answers := make([]answer[V], len(ids))
	for i := range answers {
		answers[i] = answer[V]{tier: TierDatabase, asOf: clock()}
	}
	if len(ids) > 1 && c.config.LoadMany != nil {
		var values map[K]V
		err := c.callLoader(func() (err error) {
			values, err = c.config.LoadMany(ctx, append([]K(nil), ids...))
			return err
		})
		for i, id := range ids {
			if value, found := values[id]; err == nil && !found {
				answers[i].err = ErrNotFound
			} else {
				answers[i].value, answers[i].err = value, err
			}
		}
		return answers
	}
	var group errgroup.Group
	group.SetLimit(parallelLoads)
	for i, id := range ids {
		group.Go(func() error {
			answers[i].err = c.callLoader(func() error {
				value, err := c.config.Load(ctx, id)
				if err == nil {
					answers[i].value = value
				}
				return err
			})
			return nil
		})
	}
	_ = group.Wait() // Each answer holds its own error.
	return answers
}

// callLoader measures a loader's call. It turns a panic into an error, because no caller's recover
// reaches this goroutine.
func (c *Cache[K, V]) callLoader(call func() error) (err error) {
	started := clock()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("cache: the loader panicked: %v\n%s", p, debug.Stack())
		}
		result := "ok"
		if errors.Is(err, ErrNotFound) {
			err = ErrNotFound
		} else if err != nil {
			result = "error"
		}
		c.metrics.loads.WithLabelValues(result).Observe((clock() - started).Seconds())
	}()
	return call()
}

// refresh loads a value again in the background, unless another replica does or has.
func (c *Cache[K, V]) refresh(id K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, running := c.refreshing[id]; running || len(c.refreshing) >= parallelRefreshes || c.ctx.Err() != nil {
		return
	}
	c.refreshing[id] = struct{}{}
	c.detach(c.ctx, func(ctx context.Context) {
		// The window opens here up to a round trip before it does in Redis. A value that another replica has
		// refreshed has five windows left.
		j := &job[K, V]{claim: claim[K]{id: id, replaceBelow: 2 * c.options.Load().refreshWindow()}, link: c.route(ctx, id)}
		if ours, _ := c.acquire(ctx, []*job[K, V]{j}); j.lease != "" {
			c.load(ctx, ours)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.refreshing, id)
	})
}
