// Package script runs Lua scripts under a deadline that holds however the client is configured.
package script

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Within returns what call returns, or the context's error once timeout has passed. Unless
// ContextTimeoutEnabled is set, go-redis keeps waiting for a reply past a context's deadline, so call may
// outlive Within by the client's own read timeout.
func Within(ctx context.Context, timeout time.Duration, call func(context.Context) (any, error)) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type result struct {
		value any
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := call(ctx)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// RunWithin is script.Run under Within.
func RunWithin(ctx context.Context, timeout time.Duration, client redis.Scripter, script *redis.Script, keys []string, args ...any) *redis.Cmd {
	return redis.NewCmdResult(Within(ctx, timeout, func(ctx context.Context) (any, error) {
		return script.Run(ctx, client, keys, args...).Result()
	}))
}
