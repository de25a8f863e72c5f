// Package catalog reads products through the cache and the Bloom filter, and changes them through an
// outbox that keeps Redis up to date whatever fails.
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

// The keys of the mall's own catalogue.
const (
	Prefix    = "product:"
	FilterKey = "bf:product_id"
)

const idsPerScan = 20_000

// Document is a store.Product as JSON. It is cached in that form, so that a read encodes nothing.
type Document = json.RawMessage

// Source holds a catalogue's rows. See store.Store.
type Source interface {
	Products(ctx context.Context, ids []int64) ([]store.Product, error)
	ProductIDs(ctx context.Context, after int64, limit int) ([]int64, error)
	ProductsCreated(ctx context.Context) (int64, error)
}

// Config says where a catalogue's rows and keys are.
type Config struct {
	Source            Source
	Prefix, FilterKey string
	Cache             cache.Options
	Bloom             bloom.Options
	// RedisTimeout is that of the cache and the filter.
	RedisTimeout time.Duration
	Registerer   prometheus.Registerer
	Logger       *slog.Logger
}

// Catalog reads products. It is safe for concurrent use.
type Catalog struct {
	config  Config
	cache   *cache.Cache[int64, Document]
	filter  *bloom.Filter[int64]
	queries atomic.Int64
}

// New returns a running catalogue, even if Redis is down.
func New(client redis.UniversalClient, config Config) (c *Catalog, err error) {
	c = &Catalog{config: config}
	c.filter, err = bloom.New(client, bloom.Config[int64]{
		Key: config.FilterKey, Scan: c.scan, Count: config.Source.ProductsCreated,
		Options: config.Bloom, RedisTimeout: config.RedisTimeout, Registerer: config.Registerer, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	c.cache, err = cache.New(client, cache.Config[int64, Document]{
		Prefix: config.Prefix, Load: c.load, LoadMany: c.loadMany, Filter: c.filter.MayContain,
		Options: config.Cache, RedisTimeout: config.RedisTimeout, Registerer: config.Registerer, Logger: config.Logger,
	})
	if err != nil {
		c.filter.Close()
		return nil, err
	}
	return c, nil
}

// Lookup returns a product or store.ErrNotFound, and the tier that gave that answer.
func (c *Catalog) Lookup(ctx context.Context, id int64) (Document, cache.Tier, error) {
	document, tier, err := c.cache.Lookup(ctx, id)
	if errors.Is(err, cache.ErrNotFound) {
		err = store.ErrNotFound
	}
	return document, tier, err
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
func (c *Catalog) Key(id int64) string { return c.config.Prefix + strconv.FormatInt(id, 10) }

// Queries returns how many queries for products this catalogue has sent to its source.
func (c *Catalog) Queries() int64 { return c.queries.Load() }

// Changed tells Redis and every replica of products that were created or changed in the source.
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
	products, err := c.config.Source.Products(ctx, ids)
	documents := make(map[int64]Document, len(products))
	for _, product := range products {
		documents[product.ID], _ = json.Marshal(product) // Numbers and a string cannot fail to encode.
	}
	return documents, err
}

func (c *Catalog) scan(ctx context.Context, add func(int64)) error {
	for after := int64(math.MinInt64); ; {
		ids, err := c.config.Source.ProductIDs(ctx, after, idsPerScan)
		for _, id := range ids {
			add(id)
			after = id
		}
		if err != nil || len(ids) < idsPerScan {
			return err
		}
	}
}
