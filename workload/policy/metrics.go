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
	set := &collectors.Set{Subsystem: "policy"}
	return collectors.Register(registerer, set, &metrics{
		reloads: set.CounterVec("reloads_total", "Changes to the policy file, by result: accepted or refused.", "result"),
		info:    set.GaugeVec("info", "Always 1, with the hash of the policy in force.", "hash"),
		refused: set.GaugeVec("refused", "1 while the policy file is invalid and an older policy is in force.").WithLabelValues(),
	})
}
