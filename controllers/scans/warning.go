package scans

import (
	"context"
	"errors"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// rewatchAfter is the wait before a broken watch is taken up again. The probe reports the outage.
const rewatchAfter = 5 * time.Second

// earlyWarning watches between scans for keys that grow. The zero value watches nothing.
type earlyWarning struct {
	// last is the result that growth is measured from.
	last *keyspace.Result
	// growth delivers at most once for each start.
	growth chan *keyspace.Growth
	cancel context.CancelFunc
}

func (e *earlyWarning) start(ctx context.Context, settings redisconn.Settings, last *keyspace.Result) {
	e.stop()
	ctx, cancel := context.WithCancel(ctx)
	found := make(chan *keyspace.Growth, 1)
	*e = earlyWarning{last: last, growth: found, cancel: cancel}
	go func() {
		for {
			growth, err := keyspace.AwaitGrowth(ctx, settings, last)
			if err == nil {
				found <- growth
			}
			if err == nil || errors.Is(err, keyspace.ErrNoEarlyWarning) {
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(rewatchAfter):
			}
		}
	}()
}

func (e *earlyWarning) stop() {
	if e.cancel != nil {
		e.cancel()
	}
	*e = earlyWarning{}
}
