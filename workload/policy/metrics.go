package policy

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	reloads *prometheus.CounterVec
	info    *prometheus.GaugeVec
	refused prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) (*metrics, error) {
	set := collectors.NewSet("policy", nil)
	return collectors.Register(registerer, set, &metrics{
		reloads: set.NewCounterVec(prometheus.CounterOpts{Name: "reloads_total", Help: "Changes to the policy file, by result: accepted or refused."}, []string{"result"}),
		info:    set.NewGaugeVec(prometheus.GaugeOpts{Name: "info", Help: "Always 1, with the hash of the policy in force."}, []string{"hash"}),
		refused: set.NewGauge(prometheus.GaugeOpts{Name: "refused", Help: "1 while the policy file is invalid and an older policy is in force."}),
	})
}
