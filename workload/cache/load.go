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

// load reads the flights' values from the database, stores those whose leases are still held, and
// finishes the flights.
func (c *Cache[K, V]) load(ctx context.Context, flights []*flight[K, V]) {
	if len(flights) == 0 {
		return
	}
	options := c.options.Load()
	leased, requests, direct := split(flights)
	flights = append(leased, direct...) //nolint:gocritic // Leased flights come first, in the order of their requests.
	c.metrics.unleasedLoads.Add(float64(len(direct)))
	stopRenewing := c.renew(ctx, requests, options.LoadLease)
	answers := c.query(ctx, idsOf(flights))
	fills, sizes := make([]fill[K], len(flights)), make([]int, len(flights))
	for i, f := range flights {
		fills[i].leaseRequest = f.leaseRequest
		if a := &answers[i]; !a.failed() {
			var err error
			fills[i].ttl = options.lifetime(a.err == nil)
			fills[i].data, sizes[i], err = encode(a.value, a.err == nil)
			if err != nil {
				a.err = fmt.Errorf("cache: encoding the value of %q: %w", c.store.key(f.id), err)
			}
		}
	}
	stopRenewing()

	// Leases are released even if the load was cancelled, so that nobody waits for them to expire.
	ctx = context.WithoutCancel(ctx)
	filled := c.now()
	for i, reply := range c.store.fill(ctx, fills[:len(leased)]) {
		switch held, err := reply.Bool(); {
		case err != nil:
			c.bypass(ctx, flights[i], err)
		case held:
			answers[i].asOf = filled
		default:
			answers[i].mayBeStale = true
			c.metrics.discardedLoads.Inc()
		}
	}
	for i, f := range flights {
		a := answers[i]
		// A value that went to Redis is not kept in process, because client tracking reports that write just as it
		// would a later one. The next read brings the value in.
		var keep *entry[V]
		if f.link == nil && !a.failed() {
			keep = &entry[V]{size: sizes[i] + len(c.store.key(f.id)), expires: a.asOf + min(maxStale, fills[i].ttl)}
			keep.refreshAt.Store(int64(never))
		}
		c.finish(f, a, keep)
	}
}

// renew keeps leases from expiring until the returned function is called.
func (c *Cache[K, V]) renew(ctx context.Context, requests []leaseRequest[K], lease time.Duration) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	if len(requests) > 0 {
		c.background.Go(func() {
			for bounded.Sleep(ctx, lease/3) {
				c.store.renew(ctx, requests, lease)
			}
		})
	}
	return stop
}

// query returns the database's answer for each id.
func (c *Cache[K, V]) query(ctx context.Context, ids []K) []answer[V] {
	answers := make([]answer[V], len(ids))
	for i := range answers {
		answers[i] = answer[V]{tier: TierDatabase, asOf: c.now()}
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
	started := c.now()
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
		c.metrics.loads.WithLabelValues(result).Observe((c.now() - started).Seconds())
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
		// This flight is not in c.flights, so no caller joins it.
		f := c.newFlight(id)
		// Twice the window, because it opens here up to a round trip before it does in Redis. A value that another
		// replica has just refreshed has five windows left, and so is not loaded again.
		f.link, f.replaceBelow = c.route(ctx, id), 2*c.options.Load().refreshWindow()
		ours, _ := c.acquire(ctx, []*flight[K, V]{f})
		if f.lease != "" {
			c.load(ctx, ours)
		}
		if f.answer.failed() && c.ctx.Err() == nil {
			c.config.Logger.Warn("A value could not be refreshed before its expiry", "error", f.answer.err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.refreshing, id)
	})
}
