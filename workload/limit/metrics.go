package limit

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	requests               *prometheus.CounterVec
	goodCalls, failedCalls prometheus.Counter
	alone                  prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	calls := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "cacheguard_limit_redis_calls_total", Help: "Calls to Redis for permits, by result: ok or error.",
	}, []string{"result"})
	return &metrics{
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "cacheguard_limit_requests_total", Help: "Requests by rule and result: allowed or refused.",
		}, []string{"rule", "result"}),
		goodCalls:   calls.WithLabelValues("ok"),
		failedCalls: calls.WithLabelValues("error"),
		alone: factory.NewGauge(prometheus.GaugeOpts{
			Name: "cacheguard_limit_degraded", Help: "1 while Redis is away and limits hold per replica only.",
		}),
	}
}
