// Package catalog reads products through the cache and the Bloom filter, and changes them through an
// transactional outbox, so that Redis hears of every change even if a replica dies.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/bloom"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// The catalogue's keys in Redis.
const (
	Prefix    = "product:"
	FilterKey = "bf:product_id"
)

const idsPerScan = 20_000

// Document is a store.Product as JSON. It is cached in that form, so that a read encodes nothing.
type Document = json.RawMessage

// Config holds what a Catalog works with.
type Config struct {
	Store *store.Store
	// Bloom sizes the filter's first build, which starts at once. The cache has its defaults until SetOptions.
	Bloom bloom.Options
	// RedisTimeout is that of the cache and the filter.
	RedisTimeout time.Duration
	Registerer   prometheus.Registerer
	Logger       *slog.Logger
}

// Catalog reads products. It is safe for concurrent use.
type Catalog struct {
	store   *store.Store
	cache   *cache.Cache[int64, Document]
	filter  *bloom.Filter[int64]
	queries atomic.Int64
}

// New returns a running catalogue, even if Redis is down.
func New(client redis.UniversalClient, config Config) (c *Catalog, err error) {
	c = &Catalog{store: config.Store}
	c.filter, err = bloom.New(client, bloom.Config[int64]{
		Key: FilterKey, Scan: c.scan, Count: config.Store.ProductsCreated,
		Options: config.Bloom, RedisTimeout: config.RedisTimeout, Registerer: config.Registerer, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	c.cache, err = cache.New(client, cache.Config[int64, Document]{
		Prefix: Prefix, Load: c.load, LoadMany: c.loadMany, Filter: c.filter.MayContain,
		RedisTimeout: config.RedisTimeout, Registerer: config.Registerer, Logger: config.Logger,
	})
	if err != nil {
		c.filter.Close()
		return nil, err
	}
	return c, nil
}

// Lookup returns a product or store.ErrNotFound, and the tier that gave that answer.
func (c *Catalog) Lookup(ctx context.Context, id int64) (Document, cache.Tier, error) {
	return c.cache.Lookup(ctx, id)
}

// GetMany returns those of the products that exist, each once, in the order given.
func (c *Catalog) GetMany(ctx context.Context, ids []int64) ([]Document, error) {
	found, err := c.cache.GetMany(ctx, ids)
	documents := make([]Document, 0, len(found))
	for _, id := range ids {
		if document, ok := found[id]; ok {
			documents = append(documents, document)
			delete(found, id)
		}
	}
	return documents, err
}

// Key returns the key under which Redis caches a product.
func (c *Catalog) Key(id int64) string { return Prefix + strconv.FormatInt(id, 10) }

// Queries returns how many queries for products this catalogue has sent to the database.
func (c *Catalog) Queries() int64 { return c.queries.Load() }

// Changed tells Redis and every replica of products that were created or changed in the database.
func (c *Catalog) Changed(ctx context.Context, ids ...int64) error {
	return errors.Join(c.filter.Add(ctx, ids...), c.cache.Invalidate(ctx, ids...))
}

// SetOptions applies a new policy.
func (c *Catalog) SetOptions(caching cache.Options, filtering bloom.Options) error {
	return errors.Join(c.cache.SetOptions(caching), c.filter.SetOptions(filtering))
}

// Close stops the catalogue's background work.
func (c *Catalog) Close() {
	c.cache.Close()
	c.filter.Close()
}

func (c *Catalog) load(ctx context.Context, id int64) (Document, error) {
	documents, err := c.loadMany(ctx, []int64{id})
	if err == nil && len(documents) == 0 {
		err = cache.ErrNotFound
	}
	return documents[id], err
}

func (c *Catalog) loadMany(ctx context.Context, ids []int64) (map[int64]Document, error) {
	c.queries.Add(1)
	products, err := c.store.Products(ctx, ids)
	documents := make(map[int64]Document, len(products))
	for _, product := range products {
		documents[product.ID], _ = json.Marshal(product) // Numbers and a string cannot fail to encode.
	}
	return documents, err
}

func (c *Catalog) scan(ctx context.Context, add func(int64)) error {
	for after := int64(math.MinInt64); ; {
		ids, err := c.store.ProductIDs(ctx, after, idsPerScan)
		for _, id := range ids {
			add(id)
			after = id
		}
		if err != nil || len(ids) < idsPerScan {
			return err
		}
	}
}
