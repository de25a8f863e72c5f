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

func newMetrics(registerer prometheus.Registerer) (*metrics, error) {
	set := collectors.NewSet("lock", nil)
	return collectors.Register(registerer, set, &metrics{
		acquisitions: set.NewCounterVec(prometheus.CounterOpts{Name: "acquisitions_total", Help: "Requests for a lock, by result: acquired, held or error."}, []string{"result"}),
		wait:         set.NewHistogram(prometheus.HistogramOpts{Name: "wait_seconds", Help: "Time spent waiting for a lock.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9)}),
		held:         set.NewGauge(prometheus.GaugeOpts{Name: "held", Help: "Locks that this process holds."}),
		lost:         set.NewCounter(prometheus.CounterOpts{Name: "lost_total", Help: "Locks that were lost before their release."}),
	})
}
