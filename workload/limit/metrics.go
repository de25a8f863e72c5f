package limit

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	requests               *prometheus.CounterVec
	goodCalls, failedCalls prometheus.Counter
	alone                  prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	calls := collectors.Shared(registerer, prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cacheguard_limit_redis_calls_total", Help: "Calls to Redis for permits, by result: ok or error.",
	}, []string{"result"}))
	return &metrics{
		requests: collectors.Shared(registerer, prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "cacheguard_limit_requests_total", Help: "Requests by rule and result: allowed or refused.",
		}, []string{"rule", "result"})),
		goodCalls:   calls.WithLabelValues("ok"),
		failedCalls: calls.WithLabelValues("error"),
		alone: collectors.Shared(registerer, prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "cacheguard_limit_degraded", Help: "Limiters for which Redis is away, so that their limits hold per replica only.",
		})),
	}
}
