package queue

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	added, refused, done, failed, dead, errors prometheus.Counter
	length                                     prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer, kind, name string) *metrics {
	labels := prometheus.Labels{"kind": kind, "queue": name}
	jobs := collectors.Shared(registerer, prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cacheguard_queue_jobs_total", Help: "Jobs by event: added, refused, done, failed or dead.", ConstLabels: labels,
	}, []string{"event"}))
	return &metrics{
		added:   jobs.WithLabelValues("added"),
		refused: jobs.WithLabelValues("refused"),
		done:    jobs.WithLabelValues("done"),
		failed:  jobs.WithLabelValues("failed"),
		dead:    jobs.WithLabelValues("dead"),
		errors: collectors.Shared(registerer, prometheus.NewCounter(prometheus.CounterOpts{
			Name: "cacheguard_queue_redis_errors_total", Help: "Polls of the queue that failed.", ConstLabels: labels,
		})),
		length: collectors.Shared(registerer, prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "cacheguard_queue_length", Help: "Jobs waiting or running, at the last poll.", ConstLabels: labels,
		})),
	}
}
