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
	set := &collectors.Set{Subsystem: "queue", Labels: prometheus.Labels{"kind": kind, "queue": name}}
	jobs := set.CounterVec("jobs_total", "Jobs by event: added, refused, done, failed or dead.", "event")
	return collectors.Register(registerer, set, &metrics{
		added:   jobs.WithLabelValues("added"),
		refused: jobs.WithLabelValues("refused"),
		done:    jobs.WithLabelValues("done"),
		failed:  jobs.WithLabelValues("failed"),
		dead:    jobs.WithLabelValues("dead"),
		errors:  set.CounterVec("redis_errors_total", "Polls of the queue that failed.").WithLabelValues(),
		length:  set.GaugeVec("length", "Jobs waiting or running, at the last poll.").WithLabelValues(),
	})
}
