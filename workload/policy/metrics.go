package policy

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	reloads *prometheus.CounterVec
	info    *prometheus.GaugeVec
	refused prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		reloads: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "cacheguard_policy_reloads_total", Help: "Changes to the policy file, by result: accepted or refused.",
		}, []string{"result"}),
		info: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "cacheguard_policy_info", Help: "Always 1, with the hash of the policy in force.",
		}, []string{"hash"}),
		refused: factory.NewGauge(prometheus.GaugeOpts{
			Name: "cacheguard_policy_refused", Help: "1 while the policy file is invalid and an older policy is in force.",
		}),
	}
}

func (m *metrics) show(hash string, refused bool) {
	m.info.Reset()
	m.info.WithLabelValues(hash).Set(1)
	if refused {
		m.refused.Set(1)
	} else {
		m.refused.Set(0)
	}
}
