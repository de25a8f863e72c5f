package lock

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/keyname"
)

var (
	//go:embed acquire.lua
	acquireSource string
	//go:embed extend.lua
	extendSource string
	//go:embed release.lua
	releaseSource string

	acquireScript = redis.NewScript(acquireSource)
	extendScript  = redis.NewScript(extendSource)
)

// clockSkew is how far the servers' clocks may differ, or be set back, without a token falling.
const clockSkew = time.Minute

// claim is one attempt to hold one lock on a majority of the servers.
type claim struct {
	*Locker
	key, holder string
	// servers are those that may have the lock for this holder: all but those that refused it.
	servers []redis.UniversalClient
	token   int64
	// validUntil is the earliest time at which the lease can end.
	validUntil time.Time
}

func (c *claim) acquire(ctx context.Context) (err error) {
	// Both rounds must fit in one lease. After it, another holder may have been given a higher token.
	c.validUntil = c.leaseEnd()
	c.token, err = c.request(ctx, 0)
	if err == nil && len(c.clients) > 1 {
		// Each server proposed its own token. A second round has a majority remember the highest, so that the
		// next holder hears of it from at least one of them.
		_, err = c.request(ctx, c.token)
	}
	if err != nil {
		_ = c.release(ctx) // What is not freed here ends with its lease.
	}
	return err
}

// request asks every server for the lock and a token of at least minToken. It returns the highest token.
func (c *claim) request(ctx context.Context, minToken int64) (int64, error) {
	v := c.ask(ctx, c.clients, func(ctx context.Context, server redis.UniversalClient) (int64, error) {
		keys := []string{c.key, keyname.Fence(c.key)}
		return acquireScript.Run(ctx, server, keys, c.holder, c.lease.Milliseconds(), (c.lease + clockSkew).Milliseconds(), minToken).Int64()
	})
	c.servers = v.notRefused
	switch {
	case v.yes+v.no < c.quorum():
		return 0, v.err
	case v.yes < c.quorum():
		return 0, ErrHeld
	case c.timeLeft() <= 0:
		return 0, errors.New("the lease ran out before Redis's answer was read")
	}
	return v.highest, nil
}

// extend renews the lease. It returns ErrLost if trying again is of no use.
func (c *claim) extend(ctx context.Context) error {
	validUntil := c.leaseEnd()
	err := c.askAsHolder(ctx, func(ctx context.Context, server redis.UniversalClient) (int64, error) {
		return extendScript.Run(ctx, server, []string{c.key}, c.holder, c.lease.Milliseconds()).Int64()
	})
	if err == nil {
		c.validUntil = validUntil
	}
	return err
}

// release frees the lock. It returns ErrLost if no majority of the servers still had it.
func (c *claim) release(ctx context.Context) error {
	return c.askAsHolder(ctx, func(ctx context.Context, server redis.UniversalClient) (int64, error) {
		first := redis.NewCmd(ctx, "eval", releaseSource, 1, c.key, c.holder)
		if err := server.Process(ctx, sentOnce{first}); err == nil {
			return first.Int64()
		}
		// Only the first attempt can tell that the lock was lost. A later one may find it gone because the
		// first one freed it, so any answer counts as a success.
		return 1, server.Eval(ctx, releaseSource, []string{c.key}, c.holder).Err()
	})
}

// sentOnce is a command that go-redis does not send again when its reply is lost. It carries its script's
// source, so that it needs no second attempt after NOSCRIPT either.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

// leaseEnd returns when a lease that is asked for now will end, less 1% for a server's clock that runs fast.
func (c *claim) leaseEnd() time.Time { return c.clock.Now().Add(c.lease - c.lease/100) }

func (c *claim) timeLeft() time.Duration { return c.clock.Until(c.validUntil) }
