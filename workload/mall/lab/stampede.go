package lab

import (
	"context"

	"cacheguard.dev/cacheguard/workload/mall/catalog"
)

const (
	crowd    = 20
	replicas = 2
)

type stampedeResult struct {
	Reads   []span `json:"reads"`
	Queries []span `json:"queries"`
}

// stampede has a crowd, spread over two replicas, read one product that is not cached.
func (r *run) stampede(ctx context.Context) (any, error) {
	id, err := r.anyProduct(ctx)
	if err != nil {
		return nil, err
	}
	prefix := r.key(catalog.Prefix)
	var readers [replicas]reader
	for i := range readers {
		if readers[i], err = r.newReader(prefix, nil); err != nil {
			return nil, err
		}
	}
	reads := make([]span, crowd)
	err = together(ctx, crowd, crowd, func(ctx context.Context, i int) error {
		start := r.elapsed()
		_, _, err := readers[i%replicas](ctx, id)
		reads[i] = span{start, r.elapsed()}
		return err
	})
	r.suggest("GET %s", keyOf(prefix, id))
	r.suggest("TTL %s", keyOf(prefix, id))
	return stampedeResult{reads, r.queriesSoFar()}, err
}
