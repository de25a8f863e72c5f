package bloom

import (
	"context"
	"embed"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

const (
	// lifetime is the filter's TTL. It is rebuilt when half is left.
	lifetime = 24 * time.Hour
	// buildLease is how long other replicas wait for a rebuild that has died.
	buildLease = 5 * time.Second
)

var (
	//go:embed *.lua
	sources embed.FS

	checkScript   = loadScript("check.lua")
	addScript     = loadScript("add.lua")
	inspectScript = loadScript("inspect.lua")
	beginScript   = loadScript("begin.lua")
	uploadScript  = loadScript("upload.lua")
	finishScript  = loadScript("finish.lua")

	errLeaseLost = errors.New("the rebuild's keys expired or were evicted")
)

func loadScript(name string) *redis.Script {
	header, _ := sources.ReadFile("header.lua")
	body, err := sources.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return redis.NewScript(string(header) + string(body))
}

// store is the filter in Redis. Each of its calls has a time limit and is safe to repeat.
type store struct {
	client  redis.UniversalClient
	keys    []string
	timeout time.Duration
}

// state describes a whole filter that was built on the present master.
type state struct {
	Options
	// ids is how many ids the database should hold. entries also counts those since deleted.
	ids, entries int64
	ttl          time.Duration
}

func (s store) run(ctx context.Context, limit time.Duration, script *redis.Script, args ...any) *redis.Cmd {
	return redis.NewCmdResult(bounded.Call(ctx, limit, func(ctx context.Context) (any, error) {
		return script.Run(ctx, s.client, s.keys, args...).Result()
	}))
}

// check returns the filter's count of ids, and 1 for each hash whose bits are all set and 0 for the others.
func (s store) check(ctx context.Context, hashes []any) (ids int64, present []int64, err error) {
	reply, err := s.run(ctx, s.timeout, checkScript, hashes...).Int64Slice()
	if err != nil {
		return 0, nil, err
	}
	return reply[0], reply[1:], nil
}

// inspect returns nil if there is no filter to trust. Given two counts, it first changes the filter's
// count of ids from the one to the other.
func (s store) inspect(ctx context.Context, recount ...any) (*state, error) {
	n, err := s.run(ctx, s.timeout, inspectScript, recount...).Int64Slice()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &state{Options{int(n[0]), int(n[1])}, n[2], n[3], time.Duration(n[4]) * time.Millisecond}, nil
}

// begin asks for the lease on a rebuild, and reports whether it was granted. With missing set, it is refused
// if another replica has built the filter meanwhile.
func (s store) begin(ctx context.Context, build string, shape shape, missing bool) (bool, error) {
	return s.run(ctx, buildLease, beginScript, build, buildLease.Milliseconds(),
		shape.bits, shape.hashes, shape.Capacity, shape.FalsePositivesPerMillion, missing).Bool()
}

// abandon frees the lease early. If that fails, it expires.
func (s store) abandon(ctx context.Context, build string) {
	s.run(context.WithoutCancel(ctx), s.timeout, uploadScript, build, 0)
}

// runLeased runs a script for the build that holds the lease, and turns a reply of 0 into errLeaseLost.
func (s store) runLeased(ctx context.Context, script *redis.Script, args ...any) error {
	held, err := s.run(ctx, buildLease, script, args...).Bool()
	if err == nil && !held {
		return errLeaseLost
	}
	return err
}
