package bloom

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	checks, rebuilds *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer, key string, ready func() bool) (m *metrics, unregister func(), err error) {
	set := collectors.NewSet("bloom", prometheus.Labels{"key": key})
	set.Flag("ready", "1 while this process trusts the filter.", ready)
	m, err = collectors.Register(registerer, set, &metrics{
		checks:   set.Counters("checks_total", "Ids checked, by verdict.", "verdict", string(Absent), string(Maybe), string(Unknown)),
		rebuilds: set.Counters("rebuilds_total", "Rebuilds that this process began.", "result", "ok", "error"),
	})
	return m, set.Unregister, err
}
