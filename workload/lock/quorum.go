package lock

import (
	"context"
	"errors"
	"sync"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

// script runs one of the lock's scripts on one server. A reply of 0 means no, and any other means yes.
type script func(ctx context.Context, server redis.UniversalClient) (int64, error)

// votes sum up the servers' replies to a script.
type votes struct {
	yes, no int
	highest int64
	// notRefused are the servers that said yes or gave no answer, and err says why those gave none.
	notRefused []redis.UniversalClient
	err        error
}

func (l *Locker) quorum() int { return len(l.clients)/2 + 1 }

// ask runs a script on the servers at once, and waits up to the timeout for each.
func (l *Locker) ask(ctx context.Context, servers []redis.UniversalClient, run script) (v votes) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, server := range servers {
		asking.Go(func() {
			reply, err := bounded.Call(ctx, l.timeout, func(ctx context.Context) (int64, error) { return run(ctx, server) })
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				v.err, v.notRefused = errors.Join(v.err, err), append(v.notRefused, server)
			case reply == 0:
				v.no++
			default:
				v.yes, v.highest, v.notRefused = v.yes+1, max(v.highest, reply), append(v.notRefused, server)
			}
		})
	}
	asking.Wait()
	return v
}

// askAsHolder runs a script that only the holder may. It returns nil if a majority says yes, ErrLost if too
// many say no for that, and otherwise the errors of those that gave no answer.
func (c *claim) askAsHolder(ctx context.Context, run script) error {
	switch v := c.ask(ctx, c.servers, run); {
	case v.yes >= c.quorum():
		return nil
	case len(v.notRefused) < c.quorum():
		return ErrLost
	default:
		return v.err
	}
}
