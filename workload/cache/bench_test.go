package cache_test

import (
	"math/rand/v2"
	"testing"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/cache"
)

func BenchmarkLocalHit(b *testing.B) {
	const products = 100_000
	client, spy := fixture.StartRedis(b, fixture.RedisConfig{}).Client, &spy{}
	client.AddHook(spy)
	db := newDatabase()
	c, err := cache.New(client, config{Prefix: "product:", Load: db.load})
	fixture.Check(b, err)
	b.Cleanup(c.Close)
	for all, pass := db.stock(products), 0; pass < 3; pass++ {
		_, err := c.GetMany(ctx, all)
		fixture.Check(b, err)
	}
	for name, highest := range map[string]uint64{"one": 0, "zipf": products - 1} {
		ids, zipf := make([]int64, 1<<20), rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, highest)
		for i := range ids {
			ids[i] = int64(zipf.Uint64())
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			before := spy.pipelines.Load()
			b.RunParallel(func(pb *testing.PB) {
				for i := rand.IntN(len(ids)); pb.Next(); i++ {
					if _, err := c.Get(ctx, ids[i&(1<<20-1)]); err != nil {
						b.Error(err)
					}
				}
			})
			b.ReportMetric(float64(spy.pipelines.Load()-before)/float64(b.N), "trips/op")
		})
	}
}
