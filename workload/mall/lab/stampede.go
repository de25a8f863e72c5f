package lab

import (
	"context"

	"cacheguard.dev/cacheguard/workload/mall/catalog"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

const (
	stampedeReaders = 20
	replicas        = 2
)

type stampedeResult struct {
	Reads   []span `json:"reads"`
	Queries []span `json:"queries"`
}

// stampede has many readers, spread over two replicas, read one product that is not cached.
func (r *run) stampede(ctx context.Context) (any, error) {
	id, err := r.anyProduct(ctx)
	if err != nil {
		return nil, err
	}
	prefix := r.key(catalog.Prefix)
	// The naive readers all miss before any of them queries. The others start together, and only one should query.
	allStarted, allMissed := newBarrier(stampedeReaders), newBarrier(stampedeReaders)
	load := func(ctx context.Context, id int64) (store.Product, error) {
		if r.naive {
			allMissed(ctx)
		}
		return r.query(ctx, id)
	}
	var readers [replicas]reader
	for i := range readers {
		readers[i], err = r.newReader(cacheConfig{Prefix: prefix, Load: load})
		if err != nil {
			return nil, err
		}
	}
	reads := make([]span, stampedeReaders)
	err = inParallel(ctx, stampedeReaders, stampedeReaders, func(ctx context.Context, i int) error {
		allStarted(ctx)
		start := r.elapsed()
		_, _, err := readers[i%replicas](ctx, id)
		reads[i] = span{start, r.elapsed()}
		return err
	})
	r.suggest("GET %s", keyOf(prefix, id))
	r.suggest("TTL %s", keyOf(prefix, id))
	return stampedeResult{reads, r.queriesSoFar()}, err
}
