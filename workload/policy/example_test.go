package policy_test

import (
	"context"
	"fmt"
	"net/http"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/limit"
	"cacheguard.dev/cacheguard/workload/policy"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"}) // Nothing here connects to it.
	defer client.Close()

	const path = "../../config/samples/shop.yaml"
	watcher, err := policy.Watch(ctx, path, policy.Options{})
	if err != nil {
		panic(err)
	}
	limiter, err := limit.New(client, limit.Options{})
	if err != nil {
		panic(err)
	}
	// This runs now, and again whenever the file changes.
	err = watcher.OnChange(func(p *policy.Policy) error {
		fmt.Println(p.Cache("product:").TTL, p.Limit().Rules[0].Requests)
		return limiter.Update(p.Limit())
	})
	if err != nil {
		panic(err)
	}
	admin := http.NewServeMux()
	admin.Handle("GET /policy", watcher)
	// Output: 5m0s 60
}
