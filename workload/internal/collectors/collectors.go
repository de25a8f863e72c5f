// Package collectors groups the metrics of one object, so that they come and go with it.
package collectors

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// Set makes metrics named cacheguard_<Subsystem>_..., and is the one collector of them all.
type Set struct {
	Subsystem string
	// Labels tell this object's metrics from those of its like.
	Labels prometheus.Labels

	members    []prometheus.Collector
	hot        []*Hot
	registerer prometheus.Registerer
	unregister sync.Once
}

func (s *Set) opts(name, help string) prometheus.Opts {
	return prometheus.Opts{Namespace: "cacheguard", Subsystem: s.Subsystem, Name: name, Help: help, ConstLabels: s.Labels}
}

func add[C prometheus.Collector](s *Set, member C) C {
	s.members = append(s.members, member)
	return member
}

// Counter adds a counter.
func (s *Set) Counter(name, help string) prometheus.Counter {
	return add(s, prometheus.NewCounter(prometheus.CounterOpts(s.opts(name, help))))
}

// Counters adds a counter for each value of a label.
func (s *Set) Counters(name, help, label string, values ...string) *prometheus.CounterVec {
	counters := prometheus.NewCounterVec(prometheus.CounterOpts(s.opts(name, help)), []string{label})
	for _, value := range values {
		counters.WithLabelValues(value)
	}
	return add(s, counters)
}

// Histograms adds histograms of seconds, by one label.
func (s *Set) Histograms(name, help, label string) *prometheus.HistogramVec {
	o := s.opts(name, help)
	return add(s, prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: o.Namespace, Subsystem: o.Subsystem, Name: o.Name, Help: o.Help, ConstLabels: o.ConstLabels,
	}, []string{label}))
}

// Gauge adds a gauge that is read at each scrape.
func (s *Set) Gauge(name, help string, read func() float64) {
	add(s, prometheus.NewGaugeFunc(prometheus.GaugeOpts(s.opts(name, help)), read))
}

// Register gives the metrics to a registerer, unless that is nil.
func (s *Set) Register(registerer prometheus.Registerer) error {
	if registerer == nil {
		return nil
	}
	s.registerer = registerer
	return registerer.Register(s)
}

// Unregister undoes Register. A second call does nothing, so it cannot remove a successor's metrics.
func (s *Set) Unregister() {
	if s.registerer != nil {
		s.unregister.Do(func() { s.registerer.Unregister(s) })
	}
}

// Describe implements prometheus.Collector.
func (s *Set) Describe(descriptions chan<- *prometheus.Desc) {
	for _, member := range s.members {
		member.Describe(descriptions)
	}
}

// Collect implements prometheus.Collector.
func (s *Set) Collect(metrics chan<- prometheus.Metric) {
	for _, h := range s.hot {
		h.flush()
	}
	for _, member := range s.members {
		member.Collect(metrics)
	}
}
