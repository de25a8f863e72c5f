package lock_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/lock"
)

func Example() {
	addr, stop := fixture.ExampleRedis()
	defer stop()
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	ctx := context.Background()

	locker := lock.New(client, lock.Options{})
	var highestSeen int64
	save := func(ctx context.Context, report string, token int64) error {
		// The store that the lock protects makes this check, together with the write.
		if token < highestSeen {
			return errors.New("a later holder has written")
		}
		highestSeen = token

		_, err := locker.TryAcquire(ctx, "report")
		fmt.Println("saved", report, "alone:", errors.Is(err, lock.ErrHeld))
		return nil
	}
	for range 2 {
		err := locker.Do(ctx, "report", func(ctx context.Context, token int64) error {
			return save(ctx, "the figures", token)
		})
		if err != nil {
			panic(err)
		}
	}
	// Output:
	// saved the figures alone: true
	// saved the figures alone: true
}
