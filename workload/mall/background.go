package mall

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/internal/collectors"
	"cacheguard.dev/cacheguard/workload/mall/breaker"
	"cacheguard.dev/cacheguard/workload/mall/catalog"
	"cacheguard.dev/cacheguard/workload/mall/orders"
)

const (
	pushViewsEvery  = 500 * time.Millisecond
	flushViewsEvery = 5 * time.Second
)

// startBackground starts the background tasks. Every replica runs them all: there is no leader.
func (m *Mall) startBackground(starting context.Context, options Options) {
	promauto.With(options.Registerer).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "cacheguard_mall_breaker_open",
		Help: "1 while this replica does without Redis.",
	}, func() float64 { return collectors.Number(m.breaker.IsOpen()) })
	// Redis may have missed changes while no replica ran. It is not read until it has them.
	if err := m.parts.Editor.Relay(starting); err != nil {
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
	m.background.Go(func() { m.unpaid.Run(ctx, m.parts.Desk.Expire) })
	m.background.Go(func() { m.events.Run(ctx, m.parts.Sales.Record) })
}

// repeat runs a task until ctx ends, and logs when it starts and stops failing.
func (m *Mall) repeat(ctx context.Context, task string, interval time.Duration, run func(context.Context) error) {
	log := m.parts.Logger.With("task", task)
	m.background.Go(func() {
		failing := false
		for bounded.Sleep(ctx, interval) {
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
