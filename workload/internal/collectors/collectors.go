// Package collectors makes and registers the metrics of one object, such as a cache or a locker.
//
// Objects with the same metric names and labels count together in a registry. If anything else has taken one
// of the names, registering is an error.
package collectors

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// Set makes metrics named cacheguard_<Subsystem>_..., and is the one collector of them all.
type Set struct {
	Subsystem string
	// Labels are on every metric of the set.
	Labels prometheus.Labels

	members []prometheus.Collector
	hot     []*Hot
	// readers has this object's function for each gauge that is read at a scrape.
	readers map[string]func() float64

	// handles is what the set was registered with, and users has the set of each object that counts in it.
	handles any
	users   []*Set

	unregister func()
}

func (s *Set) opts(name, help string) prometheus.Opts {
	return prometheus.Opts{Namespace: "cacheguard", Subsystem: s.Subsystem, Name: name, Help: help, ConstLabels: s.Labels}
}

func (s *Set) histogramOpts(name, help string, buckets []float64) prometheus.HistogramOpts {
	return prometheus.HistogramOpts{Namespace: "cacheguard", Subsystem: s.Subsystem, Name: name, Help: help, ConstLabels: s.Labels, Buckets: buckets}
}

func add[C prometheus.Collector](s *Set, member C) C {
	s.members = append(s.members, member)
	return member
}

// Counter adds a counter.
func (s *Set) Counter(name, help string) prometheus.Counter {
	return add(s, prometheus.NewCounter(prometheus.CounterOpts(s.opts(name, help))))
}

// CounterVec adds counters with the given labels.
func (s *Set) CounterVec(name, help string, labels ...string) *prometheus.CounterVec {
	return add(s, prometheus.NewCounterVec(prometheus.CounterOpts(s.opts(name, help)), labels))
}

// Counters adds a counter for each value of a label. Each is shown from the start, at zero.
func (s *Set) Counters(name, help, label string, values ...string) *prometheus.CounterVec {
	counters := s.CounterVec(name, help, label)
	for _, value := range values {
		counters.WithLabelValues(value)
	}
	return counters
}

// Histogram adds a histogram.
func (s *Set) Histogram(name, help string, buckets []float64) prometheus.Histogram {
	return add(s, prometheus.NewHistogram(s.histogramOpts(name, help, buckets)))
}

// Histograms adds histograms of seconds, by one label.
func (s *Set) Histograms(name, help, label string) *prometheus.HistogramVec {
	return add(s, prometheus.NewHistogramVec(s.histogramOpts(name, help, prometheus.DefBuckets), []string{label}))
}

// Gauge adds a gauge.
func (s *Set) Gauge(name, help string) prometheus.Gauge {
	return add(s, prometheus.NewGauge(prometheus.GaugeOpts(s.opts(name, help))))
}

// GaugeVec adds gauges with the given labels.
func (s *Set) GaugeVec(name, help string, labels ...string) *prometheus.GaugeVec {
	return add(s, prometheus.NewGaugeVec(prometheus.GaugeOpts(s.opts(name, help)), labels))
}

// GaugeFunc adds a gauge that is read at each scrape. For objects that count together, it shows the sum.
func (s *Set) GaugeFunc(name, help string, read func() float64) {
	s.addReader(name, help, read, func(values []float64) (sum float64) {
		for _, value := range values {
			sum += value
		}
		return sum
	})
}

// Flag adds a gauge that is read at each scrape. It is 1 while read is true for all that count together.
func (s *Set) Flag(name, help string, read func() bool) {
	s.addReader(name, help, func() float64 { return number(read()) }, func(values []float64) float64 {
		return number(!slices.Contains(values, 0))
	})
}

func number(flag bool) float64 {
	if flag {
		return 1
	}
	return 0
}

func (s *Set) addReader(name, help string, read func() float64, combine func([]float64) float64) {
	if s.readers == nil {
		s.readers = map[string]func() float64{}
	}
	s.readers[name] = read
	add(s, prometheus.NewGaugeFunc(prometheus.GaugeOpts(s.opts(name, help)), func() float64 {
		var values []float64
		for _, user := range s.currentUsers() {
			values = append(values, user.readers[name]())
		}
		return combine(values)
	}))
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
