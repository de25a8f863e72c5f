package mall

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"cacheguard.dev/cacheguard/workload/mall/breaker"
	"cacheguard.dev/cacheguard/workload/mall/catalog"
	"cacheguard.dev/cacheguard/workload/mall/orders"
)

const (
	pushViewsEvery  = 500 * time.Millisecond
	flushViewsEvery = 5 * time.Second
)

// startUpkeep starts all that a replica does unasked. Every replica runs the same, and none leads.
func (m *Mall) startUpkeep(starting context.Context, options Options) {
	promauto.With(options.Registerer).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "cacheguard_mall_breaker_open",
		Help: "1 while this replica does without Redis.",
	}, func() float64 {
		if m.breaker.IsOpen() {
			return 1
		}
		return 0
	})
	// Redis may have missed changes while no replica ran. It is not read until it has them.
	if m.parts.Editor.Relay(starting) != nil {
		m.breaker.Open()
	}

	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.repeat(ctx, "relaying changes to Redis", catalog.RelayInterval, m.parts.Editor.Relay)
	m.repeat(ctx, "trimming the outbox", time.Minute, func(ctx context.Context) error {
		if m.breaker.IsOpen() {
			return nil // The master that comes back may need them.
		}
		return m.parts.Store.ForgetChanges(ctx, time.Now().Add(-catalog.ReplayWindow))
	})
	m.repeat(ctx, "queueing unpaid orders", orders.FeedInterval, func(ctx context.Context) error { return m.parts.Desk.Feed(ctx, m.unpaid) })
	m.repeat(ctx, "sending views to Redis", pushViewsEvery, m.parts.Traffic.Push)
	m.repeat(ctx, "flushing views to the database", flushViewsEvery, m.parts.Traffic.Flush)
	m.upkeep.Go(func() { m.unpaid.Run(ctx, m.parts.Desk.Expire) })
	m.upkeep.Go(func() { m.events.Run(ctx, m.parts.Sales.Record) })
}

// repeat runs a task until ctx ends, and logs when it starts and stops failing.
func (m *Mall) repeat(ctx context.Context, task string, interval time.Duration, run func(context.Context) error) {
	log := m.parts.Logger.With("task", task)
	m.upkeep.Go(func() {
		for failing := false; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
			switch err := run(ctx); {
			case ctx.Err() != nil || errors.Is(err, breaker.ErrOpen):
			case err != nil && !failing:
				failing = true
				log.Warn("A background task is failing, and will be tried again", "error", err)
			case err == nil && failing:
				failing = false
				log.Info("A background task works again")
			}
		}
	})
}
