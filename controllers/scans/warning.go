package scans

import (
	"context"
	"errors"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace"
)

// rewatchAfter is the wait before a broken watch is taken up again. The probe reports the outage.
const rewatchAfter = 5 * time.Second

// earlyWarning watches between scans for keys that grow. The zero value watches nothing.
type earlyWarning struct {
	// last is the result that growth is measured from. It is nil until this worker has scanned.
	last *keyspace.Result
	// growth delivers at most once. Nil asks for a full scan, because last says nothing about these servers.
	growth chan *keyspace.Growth
	cancel context.CancelFunc
}

func (e *earlyWarning) stop() {
	if e.cancel != nil {
		e.cancel()
	}
	*e = earlyWarning{}
}

// watch starts the early warning afresh.
func (w *worker) watch(ctx context.Context, last *keyspace.Result) {
	w.warning.stop()
	ctx, cancel := context.WithCancel(ctx)
	found := make(chan *keyspace.Growth, 1)
	w.warning = earlyWarning{last: last, growth: found, cancel: cancel}
	// Servers that are new each time, as behind a load balancer, must not cause one full scan after another.
	mayAdvance := !w.advanced
	go func() {
		for {
			growth, err := keyspace.AwaitGrowth(ctx, w.settings, last)
			if errors.Is(err, keyspace.ErrNoEarlyWarning) && mayAdvance {
				err = keyspace.AwaitAnyGrowth(ctx, w.settings, w.guard.Spec)
			}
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

// baseline cuts a result to what the early warning needs, since one is held for every guard.
func baseline(result keyspace.Result) *keyspace.Result {
	result.Report, result.Profiles, result.Forecast = keyspace.ForStatus(result.Report), nil, nil
	return &result
}
