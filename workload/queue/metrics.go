package queue

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	added, refused, done, failed, dead, errors prometheus.Counter
	length                                     prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer, kind, name string) (*metrics, error) {
	set := collectors.NewSet("queue", prometheus.Labels{"kind": kind, "queue": name})
	jobs := set.NewCounterVec(prometheus.CounterOpts{Name: "jobs_total", Help: "Jobs by event: added, refused, done, failed or dead."}, []string{"event"})
	return collectors.Register(registerer, set, &metrics{
		added:   jobs.WithLabelValues("added"),
		refused: jobs.WithLabelValues("refused"),
		done:    jobs.WithLabelValues("done"),
		failed:  jobs.WithLabelValues("failed"),
		dead:    jobs.WithLabelValues("dead"),
		errors:  set.NewCounter(prometheus.CounterOpts{Name: "redis_errors_total", Help: "Polls of the queue that failed."}),
		length:  set.NewGauge(prometheus.GaugeOpts{Name: "length", Help: "Jobs waiting or running, at the last poll."}),
	})
}
