package lab

import (
	"cmp"
	"context"

	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/mall/catalog"
)

const (
	avalanchePrefix = "mall:av:"
	avalancheKeys   = 20
)

type avalancheResult struct {
	// All are in seconds.
	Base   float64   `json:"base"`
	Jitter float64   `json:"jitter"`
	TTLs   []float64 `json:"ttls"`
}

// avalanche caches 20 keys at once under the policy's TTL. The keys have fixed names, 1 to 20 for the right way
// and 21 to 40 for the naive one, so runs of one side take turns.
func (r *run) avalanche(ctx context.Context) (any, error) {
	options := r.Policy().Cache(catalog.Prefix)
	options.TTL = cmp.Or(options.TTL, keyTTL)
	options.Jitter, options.LocalSize = cmp.Or(options.Jitter, options.TTL/5), cache.Off
	result := avalancheResult{Base: options.TTL.Seconds(), Jitter: max(options.Jitter, 0).Seconds(), TTLs: make([]float64, avalancheKeys)}
	first := int64(1)
	if r.naive {
		first += avalancheKeys
	}
	key := func(i int) string { return keyOf(avalanchePrefix, first+int64(i)) }
	load, err := r.constantLoader(ctx)
	if err != nil {
		return nil, err
	}
	read, err := r.newReader(cacheConfig{Prefix: avalanchePrefix, Load: load, Options: options})
	if err != nil {
		return nil, err
	}
	err = lock.New(r.Redis, lock.Options{Timeout: runTimeout}).Do(ctx, "turn:"+key(0), func(ctx context.Context, _ int64) error {
		return inParallel(ctx, avalancheKeys, avalancheKeys, func(ctx context.Context, i int) (err error) {
			if err := r.Redis.Del(ctx, key(i)).Err(); err != nil {
				return err
			}
			if _, _, err := read(ctx, first+int64(i)); err != nil {
				return err
			}
			result.TTLs[i], err = r.secondsLeft(ctx, key(i))
			return err
		})
	})
	r.suggest("TTL %s", key(0))
	r.suggest("TTL %s", key(avalancheKeys-1))
	return result, err
}

// secondsLeft returns a key's TTL, or 0 if there is no such key or it has no TTL.
func (o Options) secondsLeft(ctx context.Context, key string) (float64, error) {
	ttl, err := o.Redis.PTTL(ctx, key).Result()
	return float64(max(ttl, 0).Milliseconds()) / 1000, err
}
