// Package collectors makes and registers the metrics of one object, such as a cache or a locker.
//
// Objects with the same metric names and labels count together in a registry. If anything else has taken one
// of the names, registering is an error.
package collectors

import (
	"github.com/prometheus/client_golang/prometheus"
)

// Set makes metrics named cacheguard_<Subsystem>_..., and is the one collector of them all.
type Set struct {
	Subsystem string
	// Labels are on every metric of the set.
	Labels prometheus.Labels

	members []prometheus.Collector
	hot     []*Hot
	// readers has this object's function for each gauge that is read at a scrape. Equal sets add them in one order.
	readers []func() float64

	// handles is what the set was registered with, and users has the set of each object that counts in it.
	handles any
	users   []*Set

	unregister func()
}

func add[C prometheus.Collector](s *Set, member C) C {
	s.members = append(s.members, member)
	return member
}

// CounterVec adds counters with the given labels. With none, WithLabelValues() returns the only one.
func (s *Set) CounterVec(name, help string, labels ...string) *prometheus.CounterVec {
	return add(s, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels))
}

// Counters adds a counter for each value of a label. Each is shown from the start, at zero.
func (s *Set) Counters(name, help, label string, values ...string) *prometheus.CounterVec {
	counters := s.CounterVec(name, help, label)
	for _, value := range values {
		counters.WithLabelValues(value)
	}
	return counters
}

// HistogramVec adds histograms with the given labels.
func (s *Set) HistogramVec(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return add(s, prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels))
}

// GaugeVec adds gauges with the given labels.
func (s *Set) GaugeVec(name, help string, labels ...string) *prometheus.GaugeVec {
	return add(s, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
}

// GaugeFunc adds a gauge that is read at each scrape. For objects that count together, it shows the sum.
func (s *Set) GaugeFunc(name, help string, read func() float64) {
	s.addSum(name, help, read, func(sum float64) float64 { return sum })
}

// Flag adds a gauge that is read at each scrape. It is 1 while read is true for all that count together.
func (s *Set) Flag(name, help string, read func() bool) {
	s.addSum(name, help, func() float64 { return Number(!read()) }, func(unset float64) float64 { return Number(unset == 0) })
}

// Number returns a flag as a gauge shows it.
func Number(flag bool) float64 {
	if flag {
		return 1
	}
	return 0
}

// addSum adds a gauge that shows a function of the sum of all its users' readings.
func (s *Set) addSum(name, help string, read func() float64, show func(sum float64) float64) {
	index := len(s.readers)
	s.readers = append(s.readers, read)
	add(s, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
		usersMu.Lock()
		defer usersMu.Unlock()
		var sum float64
		for _, user := range s.users {
			sum += user.readers[index]()
		}
		return show(sum)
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
