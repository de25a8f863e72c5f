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

	locker, highestSeen := lock.New(client, lock.Options{}), int64(0)
	for range 2 {
		err := locker.Do(context.Background(), "report", func(ctx context.Context, token int64) error {
			// The store that the lock protects makes this check, together with the write.
			if token < highestSeen {
				return errors.New("a later holder has written")
			}
			highestSeen = token

			_, err := locker.TryAcquire(ctx, "report")
			fmt.Println("others are kept out:", errors.Is(err, lock.ErrHeld))
			return nil
		})
		if err != nil {
			panic(err)
		}
	}
	// Output:
	// others are kept out: true
	// others are kept out: true
}
