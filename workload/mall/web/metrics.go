package web

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	requests *prometheus.HistogramVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	return &metrics{requests: promauto.With(registerer).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "cacheguard_mall_request_duration_seconds",
		Help:    "Time taken by API requests that passed the rate limits, by route and status code.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
	}, []string{"route", "code"})}
}

// observer returns what records one route's requests. A success needs no look-up of labels.
func (m *metrics) observer(r route) func(status int, took time.Duration) {
	success := m.requests.WithLabelValues(r.pattern, strconv.Itoa(r.status))
	return func(status int, took time.Duration) {
		observer := success
		if status != r.status {
			observer = m.requests.WithLabelValues(r.pattern, strconv.Itoa(status))
		}
		observer.Observe(took.Seconds())
	}
}
