package lock

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	acquisitions *prometheus.CounterVec
	wait         prometheus.Histogram
	held         prometheus.Gauge
	lost         prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	return &metrics{
		acquisitions: collectors.Shared(registerer, prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "cacheguard_lock_acquisitions_total", Help: "Requests for a lock, by result: acquired, held or error.",
		}, []string{"result"})),
		wait: collectors.Shared(registerer, prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "cacheguard_lock_wait_seconds", Help: "Time spent waiting for a lock.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		})),
		held: collectors.Shared(registerer, prometheus.NewGauge(prometheus.GaugeOpts{Name: "cacheguard_lock_held", Help: "Locks that this process holds."})),
		lost: collectors.Shared(registerer, prometheus.NewCounter(prometheus.CounterOpts{Name: "cacheguard_lock_lost_total", Help: "Locks that were lost before their release."})),
	}
}
