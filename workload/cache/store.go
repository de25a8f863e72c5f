package cache

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/internal/ident"
	"cacheguard.dev/cacheguard/workload/internal/keyname"
)

var (
	//go:embed acquire.lua
	acquireSource string
	//go:embed renew.lua
	renewSource string
	//go:embed fill.lua
	fillSource string
	//go:embed invalidate.lua
	invalidateSource string

	acquireScript    = redis.NewScript(acquireSource)
	renewScript      = redis.NewScript(renewSource)
	fillScript       = redis.NewScript(fillSource)
	invalidateScript = redis.NewScript(invalidateSource)
)

// store is the Redis tier. Each of its calls is one pipeline with a time limit, is safe to repeat, and
// returns a reply for each id.
type store[K ID] struct {
	client  redis.UniversalClient
	prefix  string
	timeout time.Duration
}

// leaseRequest asks for the lease on an id, which is the right to load it and to store the result.
type leaseRequest[K ID] struct {
	id K
	// replaceBelow is the remaining TTL up to which a value in Redis still needs the load.
	replaceBelow time.Duration
	// lease is set once the request is granted.
	lease string
}

// replaceAlways is the replaceBelow for a key that holds something other than a value of this cache.
const replaceAlways = -time.Millisecond

// fill releases a lease and stores what was loaded under it. It has no data if the load failed.
type fill[K ID] struct {
	leaseRequest[K]
	data []byte
	ttl  time.Duration
}

// readReply is what Redis holds at a key. Its ttl is negative if there is none.
type readReply struct {
	data []byte
	ttl  time.Duration
	err  error
}

func (s store[K]) key(id K) string { return keyname.Value(s.prefix, ident.Format(id)) }

func (s store[K]) id(key string) (K, bool) {
	text, prefixed := keyname.ValueID(s.prefix, key)
	id, valid := ident.Parse[K](text)
	return id, prefixed && valid
}

// isValue reports whether a key is that of some id's value.
func (s store[K]) isValue(key string) bool {
	_, valid := s.id(key)
	return valid
}

func (s store[K]) channel() string { return "cache:" + s.prefix }

func (s store[K]) read(ctx context.Context, requests []leaseRequest[K]) []readReply {
	failure := func(err error) readReply { return readReply{err: err} }
	return collectReplies(ctx, s.timeout, len(requests), failure, func(ctx context.Context, replies []readReply) {
		pipe := s.client.Pipeline()
		values, ttls := make([]*redis.StringCmd, len(requests)), make([]*redis.DurationCmd, len(requests))
		for i, request := range requests {
			key := s.key(request.id)
			values[i], ttls[i] = pipe.Get(ctx, key), pipe.PTTL(ctx, key)
		}
		execute(ctx, pipe)
		for i := range replies {
			data, err := values[i].Bytes()
			if err == nil {
				err = ttls[i].Err()
			}
			replies[i] = readReply{data, ttls[i].Val(), err}
		}
	})
}

func (s store[K]) acquire(ctx context.Context, requests []leaseRequest[K], lease time.Duration) []*redis.Cmd {
	token := rand.Text()
	return s.run(ctx, acquireScript, len(requests), func(i int) (K, []any) {
		return requests[i].id, []any{token, lease.Milliseconds(), requests[i].replaceBelow.Milliseconds()}
	})
}

// renew reports nothing: fill finds out whether a lease lasted.
func (s store[K]) renew(ctx context.Context, requests []leaseRequest[K], lease time.Duration) {
	s.run(ctx, renewScript, len(requests), func(i int) (K, []any) {
		return requests[i].id, []any{requests[i].lease, lease.Milliseconds()}
	})
}

func (s store[K]) fill(ctx context.Context, fills []fill[K]) []*redis.Cmd {
	return s.run(ctx, fillScript, len(fills), func(i int) (K, []any) {
		return fills[i].id, []any{fills[i].lease, fills[i].data, fills[i].ttl.Milliseconds()}
	})
}

func (s store[K]) invalidate(ctx context.Context, ids []K, publish bool) []*redis.Cmd {
	var args []any
	if publish {
		args = []any{s.channel()}
	}
	return s.run(ctx, invalidateScript, len(ids), func(i int) (K, []any) { return ids[i], args })
}

// run calls a script n times, each time on one id's value and lease.
func (s store[K]) run(ctx context.Context, script *redis.Script, n int, call func(i int) (K, []any)) []*redis.Cmd {
	keys, args := make([][]string, n), make([][]any, n)
	for i := range n {
		var id K
		id, args[i] = call(i)
		key := s.key(id)
		keys[i] = []string{key, keyname.Lease(s.prefix, key)}
	}
	failure := func(err error) *redis.Cmd { return redis.NewCmdResult(nil, err) }
	return collectReplies(ctx, s.timeout, n, failure, func(ctx context.Context, replies []*redis.Cmd) {
		pipe := s.client.Pipeline()
		for i := range replies {
			replies[i] = script.EvalSha(ctx, pipe, keys[i], args[i]...)
		}
		execute(ctx, pipe)
		for i, reply := range replies {
			if redis.HasErrorPrefix(reply.Err(), "NOSCRIPT") {
				replies[i] = script.Eval(ctx, pipe, keys[i], args[i]...)
			}
		}
		execute(ctx, pipe)
	})
}

// collectReplies returns the n replies that send fills in. If the time limit passes first, each is a failure.
func collectReplies[R any](ctx context.Context, limit time.Duration, n int, failure func(error) R, send func(context.Context, []R)) []R {
	if n == 0 {
		return nil
	}
	replies, err := bounded.Call(ctx, limit, func(ctx context.Context) ([]R, error) {
		replies := make([]R, n)
		send(ctx, replies)
		return replies, nil
	})
	for err != nil && len(replies) < n {
		replies = append(replies, failure(err))
	}
	return replies
}

// execute sends a pipeline, and leaves each command with its own error. A hook that refuses a pipeline,
// as a circuit breaker does, need not mark the commands, which would then look like successes.
func execute(ctx context.Context, pipe redis.Pipeliner) {
	commands, err := pipe.Exec(ctx)
	if err == nil || slices.ContainsFunc(commands, func(command redis.Cmder) bool { return command.Err() != nil }) {
		return
	}
	for _, command := range commands {
		command.SetErr(err)
	}
}

// isReply reports whether an error is Redis's own answer, and so no sign of an outage.
func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}
