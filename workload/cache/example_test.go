package cache_test

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/cache"
)

func Example() {
	addr, stop := fixture.ExampleRedis()
	defer stop()
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()

	database := map[int64]int{1001: 2900}
	loadPrice := func(_ context.Context, id int64) (int, error) {
		if cents, ok := database[id]; ok {
			return cents, nil
		}
		return 0, cache.ErrNotFound
	}
	prices, err := cache.New(client, cache.Config[int64, int]{
		Prefix: "price:",
		Load:   loadPrice,
	})
	if err != nil {
		panic(err)
	}
	defer prices.Close()

	ctx := context.Background()
	cents, err := prices.Get(ctx, 1001)
	fmt.Println(cents, err)
	fmt.Println(prices.Get(ctx, 7))

	database[1001] = 3900 // Write first, then invalidate.
	err = prices.Invalidate(ctx, 1001)
	if err != nil {
		panic(err)
	}
	fmt.Println(prices.GetMany(ctx, []int64{1001, 7}))
	// Output:
	// 2900 <nil>
	// 0 not found
	// map[1001:3900] <nil>
}
