package limit

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	requests             *prometheus.CounterVec
	okCalls, failedCalls prometheus.Counter
	degraded             prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) (*metrics, error) {
	set := &collectors.Set{Subsystem: "limit"}
	calls := set.CounterVec("redis_calls_total", "Calls to Redis for permits, by result: ok or error.", "result")
	return collectors.Register(registerer, set, &metrics{
		requests:    set.CounterVec("requests_total", "Requests by rule and result: allowed or refused.", "rule", "result"),
		okCalls:     calls.WithLabelValues("ok"),
		failedCalls: calls.WithLabelValues("error"),
		degraded:    set.GaugeVec("degraded", "Limiters for which Redis is away, so that their limits hold per replica only.").WithLabelValues(),
	})
}
