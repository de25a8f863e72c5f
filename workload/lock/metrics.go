package lock

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	acquisitions *prometheus.CounterVec
	wait         prometheus.Observer
	held         prometheus.Gauge
	lost         prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) (*metrics, error) {
	set := &collectors.Set{Subsystem: "lock"}
	return collectors.Register(registerer, set, &metrics{
		acquisitions: set.CounterVec("acquisitions_total", "Requests for a lock, by result: acquired, held or error.", "result"),
		wait:         set.HistogramVec("wait_seconds", "Time spent waiting for a lock.", prometheus.ExponentialBuckets(0.001, 4, 9)).WithLabelValues(),
		held:         set.GaugeVec("held", "Locks that this process holds.").WithLabelValues(),
		lost:         set.CounterVec("lost_total", "Locks that were lost before their release.").WithLabelValues(),
	})
}
