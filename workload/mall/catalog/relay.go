package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/workload/internal/replication"
	"cacheguard.dev/cacheguard/workload/mall/breaker"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

const (
	// RelayInterval is how often to call Relay, for a price to be at most a second stale.
	RelayInterval = 200 * time.Millisecond
	// ReplayWindow is how long a delivered change is kept, to be replayed to a master that lost it.
	ReplayWindow = 10 * time.Minute
)

// Relay delivers the outbox's pending changes to Redis, and to a new master the recent ones too. It opens the
// breaker if Redis does not answer, and closes it once Redis has caught up. Call it from one goroutine.
//
// The cache also replays to a new master, but only the invalidations that a running process remembers. The
// outbox outlives every replica, and also covers the stock gate and the Bloom filter.
func (e *Editor) Relay(ctx context.Context) error {
	ctx = breaker.Bypass(store.Urgent(ctx))
	masters, err := e.identifyMasters(ctx)
	if err != nil {
		e.options.Breaker.Open()
		return fmt.Errorf("asking Redis for INFO: %w", err)
	}
	// Where INFO is blocked, any outage may have been a failover.
	replay := masters != e.masters || strings.Contains(masters, unidentified) && e.options.Breaker.IsOpen()
	if replay {
		if e.masters != "" {
			e.options.Breaker.Open()
		}
		if err := e.drain(ctx, true); err != nil {
			return err
		}
	}
	if err := e.drain(ctx, false); err != nil {
		return err
	}
	e.masters = masters
	e.options.Breaker.Close()
	return nil
}

// drain sends the pending changes, or with replay all that the outbox holds.
func (e *Editor) drain(ctx context.Context, replay bool) error {
	for after := int64(math.MinInt64); ; {
		levels, err := e.options.Store.Changes(ctx, replay, after, batchSize)
		if err != nil || len(levels) == 0 {
			return err
		}
		if err := e.send(ctx, levels); err != nil {
			return err
		}
		if !replay { // Marking delivered rows again could deadlock with their deletion, which locks them in another order.
			_ = e.options.Store.Delivered(ctx, levels) // If it fails, the next call delivers the changes once more.
		}
		if len(levels) < batchSize {
			return nil
		}
		after = levels[len(levels)-1].ProductID
	}
}

// unidentified stands for the replication id of a master that refuses INFO.
const unidentified = "unidentified"

// identifyMasters returns a text that changes whenever a master restarts or is replaced.
func (e *Editor) identifyMasters(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, e.options.Timeout)
	defer cancel()
	masters, err := replication.Masters(ctx, e.options.Redis)
	ids := make([]string, len(masters))
	var asking errgroup.Group
	for i, master := range masters {
		asking.Go(func() (err error) {
			ids[i], err = identify(ctx, master)
			return err
		})
	}
	err = cmp.Or(err, asking.Wait())
	slices.Sort(ids)
	return strings.Join(ids, ","), err
}

func identify(ctx context.Context, master redis.Cmdable) (string, error) {
	info, err := master.Info(ctx, "replication").Result()
	if redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "unknown command") {
		err = nil
	}
	if replication.IsReplica(info) {
		return "", errors.New("the server is a replica, not a master")
	}
	return cmp.Or(replication.ID(info), unidentified), err
}
