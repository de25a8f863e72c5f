package queue_test

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/queue"
)

func ExampleDelay() {
	addr, stop := fixture.ExampleRedis()
	defer stop()
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()

	unpaid, err := queue.NewDelay(client, "unpaid", queue.Options{})
	if err != nil {
		panic(err)
	}
	ctx, done := context.WithCancel(context.Background())
	defer done()
	err = unpaid.Schedule(ctx, "41", 15*time.Minute)
	if err != nil {
		panic(err)
	}
	err = unpaid.Cancel(ctx, "41") // It was paid in time.
	if err != nil {
		panic(err)
	}
	if err := unpaid.Schedule(ctx, "42", 100*time.Millisecond); err != nil {
		panic(err)
	}

	unpaid.Run(ctx, func(_ context.Context, job queue.Job) error {
		fmt.Println("restocking order", job.ID)
		done()
		return nil
	})
	// Output: restocking order 42
}

func ExampleStream() {
	addr, stop := fixture.ExampleRedis()
	defer stop()
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()

	sales, err := queue.NewStream(client, "sales", queue.Options{})
	if err != nil {
		panic(err)
	}
	ctx, done := context.WithCancel(context.Background())
	defer done()
	for range 2 { // A repeat adds nothing.
		err = sales.Publish(ctx, queue.Job{ID: "order-42", Body: []byte("2 cables")})
		if err != nil {
			panic(err)
		}
	}

	sales.Run(ctx, func(_ context.Context, job queue.Job) error {
		fmt.Printf("%s: %s\n", job.ID, job.Body)
		done()
		return nil
	})
	// Output: order-42: 2 cables
}
