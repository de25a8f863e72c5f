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
	// distrustFor is how long a master's values are not read after an outage. In that time, replicas
	// deliver the invalidations that it missed or lost.
	distrustFor = time.Second
)

// link is what this process knows of one master: whether it is in reach, reports changes, and can be trusted.
type link struct {
	subscription
	master *redis.Client
	stop   context.CancelFunc
	// attempted is closed when the first attempt to connect has ended, either way.
	attempted chan struct{}

	// aliveUntil is maxStale after the sending of the last answered heartbeat. Reports come on the same
	// connection, in order, so every change before that sending has been handled.
	aliveUntil atomic.Int64
	// commandsWorkUntil is moved on by each probe that the caller's client gets an answer to. Once it has passed,
	// invalidations may not be getting through, from this replica or others, even if heartbeats still do.
	commandsWorkUntil atomic.Int64
	trustedFrom       atomic.Int64
	tracking          atomic.Bool
	// replicationID is the one that the latest session found, or empty where INFO is blocked.
	replicationID atomic.Value
}

func (l *link) alive(now time.Duration) bool { return int64(now) < l.aliveUntil.Load() }

func (l *link) commandsWork(now time.Duration) bool { return int64(now) < l.commandsWorkUntil.Load() }

// trusted reports whether the master's values, and the local copies of them, may be served.
func (l *link) trusted(now time.Duration) bool {
	return l.alive(now) && l.commandsWork(now) && int64(now) >= l.trustedFrom.Load()
}

func (l *link) distrust() { l.trustedFrom.Store(int64(l.now() + distrustFor)) }

// checkMaster returns errMasterChanged if the caller's client no longer talks to the master that the link knows.
// Where INFO is blocked, it can only tell whether the client reaches one at all.
func (l *link) checkMaster(ctx context.Context, timeout time.Duration) error {
	known, _ := l.replicationID.Load().(string)
	info, err := bounded.Call(ctx, timeout, func(ctx context.Context) (string, error) {
		if known == "" {
			return "", l.master.Ping(ctx).Err()
		}
		return l.master.Info(ctx, "replication").Result()
	})
	if err == nil && (replication.ID(info) != known || replication.IsReplica(info)) {
		return errMasterChanged
	}
	return err
}

// run holds one session after another until the context ends. starting says that the cache has just been
// created, so that the first session follows no outage.
func (l *link) run(ctx context.Context, starting bool) {
	attempted := sync.OnceFunc(func() { close(l.attempted) })
	for {
		connected := false
		err := runSession(ctx, l, func(sent time.Duration, tracking bool) {
			if !connected {
				l.onConnect(starting, tracking)
			}
			afterOutage := !l.alive(l.now()) && (connected || !starting)
			if afterOutage {
				l.distrust()
			}
			l.aliveUntil.Store(int64(sent + maxStale))
			connected = true
			attempted()
		})
		l.aliveUntil.Store(0)
		if connected {
			l.onFlush()
		}
		if (connected || starting) && ctx.Err() == nil {
			l.logger.Warn("Redis is out of reach, so reads go to the database", "address", l.master.Options().Addr, "error", err)
		}
		attempted()
		starting = false
		if !bounded.Sleep(ctx, reconnectAfter) {
			return
		}
	}
}

// onConnect handles a session's first answered heartbeat. No change before it was reported.
func (l *link) onConnect(starting, tracking bool) {
	l.onFlush()
	l.tracking.Store(tracking)
	if !starting {
		l.onReconnect()
	}
	if !starting || !tracking {
		l.logger.Info("Connected to Redis", "address", l.master.Options().Addr, "tracking", tracking)
	}
}
