package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/mall/store"
	"cacheguard.dev/cacheguard/workload/mall/web"
)

// keyTTL is how long a run's keys stay for the visitor to look at.
const keyTTL = 5 * time.Minute

// quiet is for parts that live for one run, whose starts and stops are not worth logging.
var quiet = slog.New(slog.DiscardHandler)

// run is one side of one scenario. Its keys are its own, so runs do not disturb each other.
type run struct {
	Options
	id      string
	naive   bool
	began   time.Time
	check   []string
	closers []func()
	// metrics are those of the run's caches.
	metrics *prometheus.Registry

	mu      sync.Mutex
	queries []span
}

// span is a stretch of a run, in milliseconds from its start.
type span struct {
	Start float64 `json:"start"`
	End   float64 `json:"end"`
}

type cacheConfig = cache.Config[int64, store.Product]

type loader = func(ctx context.Context, id int64) (store.Product, error)

// reader reads one product, and says what answered.
type reader func(ctx context.Context, id int64) (store.Product, cache.Tier, error)

func (r *run) elapsed() float64 { return float64(time.Since(r.began).Microseconds()) / 1000 }

// key returns a key, or the prefix of some, that belongs to this run.
func (r *run) key(name string) string { return "mall:lab:" + r.id + ":" + name }

func keyOf(prefix string, id int64) string { return prefix + strconv.FormatInt(id, 10) }

func (r *run) suggest(format string, args ...any) {
	r.check = append(r.check, "redis-cli "+fmt.Sprintf(format, args...))
}

func (r *run) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

// anyProduct returns the id of a product that exists.
func (r *run) anyProduct(ctx context.Context) (int64, error) {
	ids, err := r.Store.ProductIDs(ctx, 0, 1)
	if err != nil {
		return 0, err
	}
	if len(ids) == 0 {
		return 0, web.Refuse(http.StatusConflict, "the catalogue is empty: create a product first")
	}
	return ids[0], nil
}

// query reads a product from the database, and records that it did.
func (r *run) query(ctx context.Context, id int64) (store.Product, error) {
	start := r.elapsed()
	product, err := r.Store.Product(ctx, id)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queries = append(r.queries, span{start, r.elapsed()})
	return product, err
}

// constantLoader makes one query, and returns a loader that gives that product whatever id it is asked for.
func (r *run) constantLoader(ctx context.Context) (loader, error) {
	id, err := r.anyProduct(ctx)
	if err != nil {
		return nil, err
	}
	product, err := r.query(ctx, id)
	return func(context.Context, int64) (store.Product, error) { return product, nil }, err
}

func (r *run) queriesSoFar() []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]span{}, r.queries...)
}

// checkCaches refuses a run in which a cache did without Redis. That is right after a failed call or a stall of
// the process, but the run has then measured an outage and not its scenario.
func (r *run) checkCaches() error {
	families, err := r.metrics.Gather()
	for _, family := range families {
		if family.GetName() == "cacheguard_cache_unleased_loads_total" && family.GetMetric()[0].GetCounter().GetValue() > 0 {
			return web.Refuse(http.StatusServiceUnavailable, "the cache did without Redis, because a call failed or this machine stalled: try again")
		}
	}
	return err
}

// newReader returns what one replica reads products with: the textbook code, or a cache that lasts for the run.
func (r *run) newReader(config cacheConfig) (reader, error) {
	options := &config.Options
	options.TTL, options.LocalSize = cmp.Or(options.TTL, keyTTL), cmp.Or(options.LocalSize, 1<<20)
	if r.naive {
		return Textbook(r.Redis, config.Prefix, options.TTL, config.Load), nil
	}
	options.NullTTL, options.LoadLease = keyTTL, runTimeout
	config.RedisTimeout, config.Registerer, config.Logger = runTimeout/2, r.metrics, quiet
	c, err := cache.New(r.Redis, config)
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, c.Close)
	return c.Lookup, nil
}

// Textbook is cache-aside as it is usually written: GET, and on a miss, query and SET. It remembers no
// absence, shares no query, gives every key the same TTL and asks Redis every time.
func Textbook(client redis.Cmdable, prefix string, ttl time.Duration, load loader) func(context.Context, int64) (store.Product, cache.Tier, error) {
	return func(ctx context.Context, id int64) (product store.Product, _ cache.Tier, _ error) {
		stored, err := client.Get(ctx, keyOf(prefix, id)).Bytes()
		if err == nil {
			err = json.Unmarshal(stored, &product)
		}
		if !errors.Is(err, redis.Nil) {
			return product, cache.TierRedis, err
		}
		product, err = load(ctx, id)
		if err != nil {
			return product, cache.TierDatabase, err
		}
		stored, _ = json.Marshal(product) // A product holds nothing that can fail to encode.
		return product, cache.TierDatabase, client.Set(ctx, keyOf(prefix, id), stored, ttl).Err()
	}
}

// newBarrier returns a function that waits until it has been called n times, or until its context ends. It makes
// clients overlap on any machine, as they would under real load.
func newBarrier(n int64) func(context.Context) {
	var arrived atomic.Int64
	open := make(chan struct{})
	return func(ctx context.Context) {
		position := arrived.Add(1)
		if position == n {
			close(open)
		}
		select {
		case <-open:
		case <-ctx.Done():
		}
	}
}

// inParallel calls work with 0 to n-1, at most atOnce at a time, and returns the first error.
func inParallel(ctx context.Context, n, atOnce int, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}
