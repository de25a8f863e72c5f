package lab

import (
	"cmp"
	"context"
	"slices"

	"cacheguard.dev/cacheguard/workload/cache"
)

const (
	hotReads               = 500
	otherKeys, readsOfEach = 4, 5
	// hotAbove is how many requests in one run make a key hot.
	hotAbove = 100
)

type keyRequests struct {
	Key      string `json:"key"`
	Requests int    `json:"requests"`
	Hot      bool   `json:"hot"`
}

type hotKeyResult struct {
	// Tiers counts what answered the reads of the popular product.
	Tiers map[cache.Tier]int `json:"tiers"`
	// Keys are what Redis was asked for, busiest first.
	Keys []keyRequests `json:"keys"`
}

// hotKey reads one popular product and a few others, all of which are in Redis, while MONITOR counts requests.
func (r *run) hotKey(ctx context.Context) (any, error) {
	prefix := r.key("hot:")
	if err := r.fill(ctx, prefix, 1+otherKeys); err != nil {
		return nil, err
	}
	read, err := r.newReader(cacheConfig{Prefix: prefix, Load: r.query})
	if err != nil {
		return nil, err
	}
	result := hotKeyResult{Tiers: map[cache.Tier]int{}, Keys: []keyRequests{}}
	counts, err := countGets(ctx, r.Redis, prefix, func() error {
		for i := range int64(hotReads) {
			_, tier, err := read(ctx, 1)
			if err == nil && i < otherKeys*readsOfEach {
				_, _, err = read(ctx, 2+i%otherKeys)
			}
			if err != nil {
				return err
			}
			result.Tiers[tier]++
		}
		return nil
	})
	for key, requests := range counts {
		result.Keys = append(result.Keys, keyRequests{key, requests, requests > hotAbove})
	}
	slices.SortFunc(result.Keys, func(a, b keyRequests) int { return cmp.Or(b.Requests-a.Requests, cmp.Compare(a.Key, b.Key)) })
	r.suggest("GET %s", keyOf(prefix, 1))
	r.suggest("MONITOR | grep :hot:")
	return result, err
}

// fill puts one product in Redis under the ids 1 to n.
func (r *run) fill(ctx context.Context, prefix string, n int64) error {
	load, err := r.constantLoader(ctx)
	read := Textbook(r.Redis, prefix, keyTTL, load)
	for id := int64(1); id <= n && err == nil; id++ {
		_, _, err = read(ctx, id)
	}
	return err
}
