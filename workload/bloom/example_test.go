package bloom_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/bloom"
)

func Example() {
	addr, stop := fixture.ExampleRedis()
	defer stop()
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()

	var rows atomic.Int64 // The database holds the ids from 0 up to this.
	rows.Store(3)
	countIDs := func(context.Context) (int64, error) { return rows.Load(), nil }
	eachID := func(_ context.Context, add func(int64)) error {
		for id := range rows.Load() {
			add(id)
		}
		return nil
	}
	ids, err := bloom.New(client, bloom.Config[int64]{
		Key:   "bf:product_id",
		Scan:  eachID,
		Count: countIDs,
	})
	if err != nil {
		panic(err)
	}
	defer ids.Close()

	ctx := context.Background()
	if err := ids.Wait(ctx); err != nil {
		panic(err)
	}
	verdict := ids.Check(ctx, 2)
	fmt.Println(verdict, ids.Check(ctx, 3))

	rows.Add(1) // Commit first, then add.
	err = ids.Add(ctx, 3)
	if err != nil {
		panic(err)
	}
	fmt.Println(ids.MayContain(ctx, []int64{3}))
	// Output:
	// maybe absent
	// [true]
}
