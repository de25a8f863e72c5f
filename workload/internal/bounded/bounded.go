// Package bounded puts a time limit on Redis calls, whatever the settings of the caller's client.
package bounded

import (
	"context"
	"time"
)

// Call returns what call returns, or the context's error once the limit has passed. go-redis ignores
// deadlines unless it is told otherwise, so call may run on: it must share nothing with its caller.
func Call[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := call(ctx)
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// Sleep waits for d, and reports false if the context ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
