package lock

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"time"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/internal/keyname"
)

//go:embed acquire.lua
var acquireSource string

var acquireScript = redis.NewScript(acquireSource)

// clockSkew is how far the servers' clocks may differ, or be set back, without a token falling.
const clockSkew = time.Minute

// claim is one attempt to hold one lock on a majority of the servers.
type claim struct {
	locker  *Locker
	mutex   *redsync.Mutex
	servers []*server
	token   int64
	// releasing is set once the holder has begun to release the lock.
	releasing bool
}

func (l *Locker) newClaim(key string) *claim {
	c, holder := &claim{locker: l}, rand.Text()
	pools := make([]redsyncredis.Pool, len(l.clients))
	for i, client := range l.clients {
		c.servers = append(c.servers, &server{claim: c, client: client})
		pools[i] = c.servers[i]
	}
	c.mutex = redsync.New(pools...).NewMutex(key, redsync.WithExpiry(l.lease), redsync.WithTimeoutFactor(1),
		redsync.WithValue(holder), redsync.WithGenValueFunc(func() (string, error) { return holder, nil }))
	return c
}

func (c *claim) acquire(ctx context.Context) error {
	if err := c.vote(ctx); err != nil || len(c.servers) == 1 {
		return err
	}
	// Each server proposed its own token. A second round has a majority remember the highest, so that the
	// next holder hears of it from at least one of them.
	agreed := c.token
	err := c.vote(ctx)
	c.token = agreed
	return err
}

// vote asks every server for the lock, and raises the token to the highest that they answer.
func (c *claim) vote(ctx context.Context) error {
	err := c.mutex.TryLockContext(ctx)
	if err != nil {
		if errors.Is(err, redsync.ErrFailed) || !c.majorityAnswered() {
			return err
		}
		return ErrHeld
	}
	for _, s := range c.servers {
		c.token = max(c.token, s.token)
	}
	return nil
}

func (c *claim) majorityAnswered() bool {
	answered := 0
	for _, s := range c.servers {
		if s.answered {
			answered++
		}
	}
	return answered > len(c.servers)/2
}

// extend renews the lease. It returns ErrLost if trying again is of no use.
func (c *claim) extend(ctx context.Context) error {
	_, err := c.mutex.ExtendContext(ctx)
	if _, taken := errors.AsType[*redsync.ErrTaken](err); taken {
		return ErrLost
	}
	return err
}

// server is redsync's view of one Redis during one claim.
type server struct {
	claim  *claim
	client redis.UniversalClient
	// The outcome of the last request for the lock.
	answered bool
	token    int64
}

func (s *server) Get(ctx context.Context) (redsyncredis.Conn, error) {
	plain, err := goredis.NewPool(s.client).Get(ctx)
	return conn{plain, s, ctx}, err
}

// conn is redsync's own connection, with a deadline on each call and a script in place of SET NX, which
// go-redis's retries can make lose to itself.
type conn struct {
	redsyncredis.Conn
	server *server
	ctx    context.Context
}

func (c conn) SetNX(key, holder string, lease time.Duration) (bool, error) {
	s, floor := c.server, c.server.claim.token
	token, err := bounded.Call(c.ctx, s.claim.locker.timeout, func(ctx context.Context) (int64, error) {
		return acquireScript.Run(ctx, s.client, []string{key, keyname.Fence(key)}, holder, lease.Milliseconds(), (lease + clockSkew).Milliseconds(), floor).Int64()
	})
	s.token, s.answered = token, err == nil
	return token > 0, err
}

func (c conn) Eval(lua *redsyncredis.Script, keysAndArgs ...any) (any, error) {
	// redsync follows each refusal with a release, but a server that refused has nothing of this claim's.
	if c.server.answered && c.server.token == 0 {
		return int64(0), nil
	}
	releasing := c.server.claim.releasing
	return bounded.Call(c.ctx, c.server.claim.locker.timeout, func(ctx context.Context) (any, error) {
		if releasing {
			return c.evalRelease(ctx, lua, keysAndArgs)
		}
		return c.Conn.Eval(lua, keysAndArgs...)
	})
}
