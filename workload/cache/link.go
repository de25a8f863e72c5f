package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/internal/replication"
)

const (
	reconnectAfter = 200 * time.Millisecond
	// quarantine is how long a master's values are not read after an outage. In that time, replicas
	// deliver the invalidations that it missed or lost.
	quarantine = time.Second
)

// link is what this process knows of one master: whether it is in reach, reports changes, and can be believed.
type link struct {
	subscription
	master *redis.Client
	stop   context.CancelFunc
	// tried is closed when the first attempt to connect has ended, either way.
	tried chan struct{}

	// aliveUntil is maxStale after the sending of the last answered heartbeat. Reports come on the same
	// connection, in order, so every change before that sending has been handled.
	aliveUntil  atomic.Int64
	trustedFrom atomic.Int64
	tracking    atomic.Bool
	// mute says that the caller's client cannot reach the master, though reports still come. Invalidations
	// then cannot get through, and other replicas' may not either.
	mute atomic.Bool
	// history is the replication id that the latest session found, or empty where INFO is blocked.
	history atomic.Value
}

func (l *link) alive(now time.Duration) bool { return int64(now) < l.aliveUntil.Load() }

func (l *link) trusted(now time.Duration) bool {
	return l.alive(now) && int64(now) >= l.trustedFrom.Load() && !l.mute.Load()
}

func (l *link) distrust() { l.trustedFrom.Store(int64(clock() + quarantine)) }

// confirm returns errMasterChanged if the caller's client no longer talks to the master that the link knows.
// Where INFO is blocked, it can only tell whether the client reaches one at all.
func (l *link) confirm(ctx context.Context, timeout time.Duration) error {
	history, _ := l.history.Load().(string)
	info, err := bounded.Call(ctx, timeout, func(ctx context.Context) (string, error) {
		if history == "" {
			return "", l.master.Ping(ctx).Err()
		}
		return l.master.Info(ctx, "replication").Result()
	})
	if err == nil && (replication.History(info) != history || replication.IsReplica(info)) {
		return errMasterChanged
	}
	return err
}

// run holds one session after another until the context ends. Only the first session of a process
// that has just started can assume that it follows no outage.
func (l *link) run(ctx context.Context, starting bool) {
	tried := sync.OnceFunc(func() { close(l.tried) })
	for {
		connected := false
		err := listen(ctx, l, func(sent time.Duration, tracking bool) {
			if !connected {
				l.flushed()
				l.tracking.Store(tracking)
				if !starting {
					l.reconnected()
				}
				if !starting || !tracking {
					l.logger.Info("Connected to Redis", "address", l.master.Options().Addr, "tracking", tracking)
				}
			}
			if !l.alive(clock()) && (connected || !starting) {
				l.distrust()
			}
			l.aliveUntil.Store(int64(sent + maxStale + l.grace))
			connected = true
			tried()
		})
		l.aliveUntil.Store(0)
		l.mute.Store(false)
		if connected {
			l.flushed()
		}
		if (connected || starting) && ctx.Err() == nil {
			l.logger.Warn("Redis is out of reach, so reads go to the database", "address", l.master.Options().Addr, "error", err)
		}
		tried()
		starting = false
		if !bounded.Sleep(ctx, reconnectAfter) {
			return
		}
	}
}
