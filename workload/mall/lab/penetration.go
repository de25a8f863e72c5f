package lab

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/bloom"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/mall/catalog"
)

const (
	absentReads = 100
	// Products have positive ids. The lab's filter holds this one too, as it would a product deleted since it
	// was built, so that only the marker can spare the database.
	deletedID     = -1
	filterEntries = 1000
)

type absentRead struct {
	ID   int64      `json:"id"`
	Tier cache.Tier `json:"tier"`
}

type penetrationResult struct {
	Reads   []absentRead `json:"reads"`
	Queries int          `json:"queries"`
	// Marker is what Redis holds for the deleted product afterwards.
	Marker string `json:"marker"`
}

// penetration reads ids that do not exist. Every tenth read is of one deleted product, and the rest are random.
func (r *run) penetration(ctx context.Context) (any, error) {
	prefix := r.key(catalog.Prefix)
	var mayExist func(context.Context, []int64) []bool
	if !r.naive {
		filter, err := r.newFilter(ctx)
		if err != nil {
			return nil, err
		}
		mayExist = filter.MayContain
	}
	read, err := r.newReader(cacheConfig{Prefix: prefix, Load: r.query, Filter: mayExist})
	if err != nil {
		return nil, err
	}
	const clients = 10
	reads := make([]absentRead, absentReads)
	err = inParallel(ctx, clients, clients, func(ctx context.Context, client int) error {
		for i := client; i < absentReads; i += clients {
			id := -2 - rand.Int64N(1_000_000_000)
			if client == 0 {
				id = deletedID
			}
			_, tier, err := read(ctx, id)
			if err != nil && !errors.Is(err, cache.ErrNotFound) {
				return err
			}
			reads[i] = absentRead{id, tier}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	marker, err := r.Redis.Get(ctx, keyOf(prefix, deletedID)).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	r.suggest("GET %s", keyOf(prefix, deletedID))
	r.suggest("--scan --pattern '%s'", r.key("*"))
	return penetrationResult{reads, len(r.queriesSoFar()), marker}, nil
}

// newFilter builds a small Bloom filter of the first products, at the policy's rate of false positives.
func (r *run) newFilter(ctx context.Context) (*bloom.Filter[int64], error) {
	ids, err := r.Store.ProductIDs(ctx, 0, filterEntries/2)
	if err != nil {
		return nil, err
	}
	ids = append(ids, deletedID)
	key, options := r.key("bf"), r.Policy().Bloom(catalog.Prefix)
	options.Capacity = filterEntries
	filter, err := bloom.New(r.Redis, bloom.Config[int64]{
		Key: key, Options: options, RedisTimeout: runTimeout / 2, Logger: quiet,
		Count: func(context.Context) (int64, error) { return int64(len(ids)), nil },
		Scan: func(_ context.Context, add func(int64)) error {
			for _, id := range ids {
				add(id)
			}
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, func() {
		filter.Close()
		r.Redis.Expire(context.WithoutCancel(ctx), key, keyTTL) // If this fails, the filter's own TTL ends it.
	})
	return filter, filter.Wait(ctx)
}
