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
	set := collectors.NewSet("limit", nil)
	calls := set.NewCounterVec(prometheus.CounterOpts{Name: "redis_calls_total", Help: "Calls to Redis for permits, by result: ok or error."}, []string{"result"})
	return collectors.Register(registerer, set, &metrics{
		requests:    set.NewCounterVec(prometheus.CounterOpts{Name: "requests_total", Help: "Requests by rule and result: allowed or refused."}, []string{"rule", "result"}),
		okCalls:     calls.WithLabelValues("ok"),
		failedCalls: calls.WithLabelValues("error"),
		degraded:    set.NewGauge(prometheus.GaugeOpts{Name: "degraded", Help: "Limiters for which Redis is away, so that their limits hold per replica only."}),
	})
}
