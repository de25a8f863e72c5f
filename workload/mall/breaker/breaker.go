// Package breaker takes Redis out of use for the whole mall while it cannot be kept up to date. Commands
// then fail at once, and each part of the mall does without.
//
// Unlike most circuit breakers, it counts no failures and never closes by itself. A Redis that answers again
// may still hold old prices, so the catalogue closes it, once the outbox is delivered.
package breaker

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// ErrOpen is the error of every command while the breaker is open.
var ErrOpen = errors.New("redis is out of use until it answers and has caught up with the database")

// Breaker is a redis.Hook. The zero value is closed.
type Breaker struct {
	open atomic.Bool
}

// IsOpen says whether Redis is out of use.
func (b *Breaker) IsOpen() bool { return b.open.Load() }

// Open takes Redis out of use.
func (b *Breaker) Open() { b.open.Store(true) }

// Close puts Redis back in use.
func (b *Breaker) Close() { b.open.Store(false) }

type bypassKey struct{}

// Bypass returns a context whose commands are sent even while the breaker is open.
func Bypass(ctx context.Context) context.Context { return context.WithValue(ctx, bypassKey{}, true) }

func (b *Breaker) blocks(ctx context.Context) bool {
	return b.IsOpen() && ctx.Value(bypassKey{}) == nil
}

// DialHook implements redis.Hook.
func (b *Breaker) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessHook implements redis.Hook.
func (b *Breaker) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if b.blocks(ctx) {
			return ErrOpen
		}
		return next(ctx, cmd)
	}
}

// ProcessPipelineHook implements redis.Hook.
func (b *Breaker) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if !b.blocks(ctx) {
			return next(ctx, cmds)
		}
		for _, cmd := range cmds {
			cmd.SetErr(ErrOpen)
		}
		return ErrOpen
	}
}
