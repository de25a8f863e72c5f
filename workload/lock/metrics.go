package lock

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	acquisitions *prometheus.CounterVec
	wait         prometheus.Histogram
	held         prometheus.Gauge
	lost         prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		acquisitions: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "cacheguard_lock_acquisitions_total", Help: "Requests for a lock, by result: acquired, held or error.",
		}, []string{"result"}),
		wait: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "cacheguard_lock_wait_seconds", Help: "Time spent waiting for a lock.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
		held: factory.NewGauge(prometheus.GaugeOpts{Name: "cacheguard_lock_held", Help: "Locks that this process holds."}),
		lost: factory.NewCounter(prometheus.CounterOpts{Name: "cacheguard_lock_lost_total", Help: "Locks that were lost before their release."}),
	}
}
