package cache

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// spy is a hook that counts a cache's pipelines, can hold their replies back, and can refuse every call as an
// open circuit breaker does.
type spy struct {
	// reads and scripts count the pipelines of each kind that Redis has carried out.
	reads, scripts atomic.Int64
	// last is the first command of the latest pipeline of scripts.
	last atomic.Pointer[[]any]
	// holdReads, if set, keeps the reply to each read until it is closed.
	holdReads atomic.Pointer[chan struct{}]

	open atomic.Bool
	// hang makes a refusal take until the caller gives up.
	hang     atomic.Bool
	refusals atomic.Int64
}

var errOpen = errors.New("the breaker is open")

func spied(addr string) (*redis.Client, *spy) {
	client, s := connect(addr), &spy{}
	client.AddHook(s)
	return client, s
}

func (s *spy) refuse(ctx context.Context) error {
	s.refusals.Add(1)
	if s.hang.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	return errOpen
}

func (s *spy) DialHook(next redis.DialHook) redis.DialHook { return next }

func (s *spy) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if s.open.Load() {
			return s.refuse(ctx)
		}
		return next(ctx, cmd)
	}
}

func (s *spy) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if s.open.Load() {
			return s.refuse(ctx)
		}
		err := next(ctx, cmds)
		switch name := cmds[0].Name(); {
		case name == "get":
			s.reads.Add(1)
			if release := s.holdReads.Load(); release != nil {
				<-*release
			}
		case strings.HasPrefix(name, "eval") && !redis.HasErrorPrefix(err, "NOSCRIPT"):
			s.last.Store(new(cmds[0].Args()))
			s.scripts.Add(1)
		}
		return err
	}
}
