package lock

import (
	"context"
	"errors"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/redis/go-redis/v9"
)

// release frees the lock. It returns ErrLost if no majority of the servers still had it.
func (c *claim) release(ctx context.Context) error {
	c.releasing = true
	released, err := c.mutex.UnlockContext(ctx)
	if failure, ok := errors.AsType[*redsync.RedisError](err); ok {
		return failure
	}
	if !released {
		return ErrLost
	}
	return nil
}

// sentOnce is a command that go-redis does not send again when its reply is lost.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

// evalRelease runs redsync's script for a release. Only the first attempt can tell that the lock was lost: a
// later one may find it gone because the first one freed it, and so counts as a success.
func (c conn) evalRelease(ctx context.Context, lua *redsyncredis.Script, keysAndArgs []any) (any, error) {
	sendOnce := func(command, script string) (any, error) {
		cmd := redis.NewCmd(ctx, append([]any{command, script, lua.KeyCount}, keysAndArgs...)...)
		err := c.server.client.Process(ctx, sentOnce{cmd})
		return cmd.Val(), err
	}
	reply, err := sendOnce("evalsha", lua.Hash)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		reply, err = sendOnce("eval", lua.Src)
	}
	if err == nil {
		return reply, nil
	}
	_, err = c.Conn.Eval(lua, keysAndArgs...)
	return int64(1), err
}
