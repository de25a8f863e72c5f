// Package collectors makes and registers the metrics of one object, such as a cache or a locker.
//
// Objects with the same metric names and labels count together in a registry. If anything else has taken one
// of the names, registering is an error.
package collectors

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Set makes metrics, and is the one collector of them all.
type Set struct {
	promauto.Factory
	// Collector has the metrics that Factory has made.
	prometheus.Collector
	subsystem string
	labels    prometheus.Labels

	hot []*Hot
	// readers has this object's function for each gauge that is read at a scrape. Equal sets add them in one order.
	readers []func() float64

	// handles is what the set was registered with, and users has the set of each object that counts in it.
	handles any
	users   []*Set

	unregister func()
}

// NewSet returns a set whose metrics are registered as cacheguard_<subsystem>_..., each with the given labels.
func NewSet(subsystem string, labels prometheus.Labels) *Set {
	members := prometheus.NewRegistry()
	return &Set{Factory: promauto.With(members), Collector: members, subsystem: subsystem, labels: labels}
}

// Counters adds a counter for each value of a label. Each is shown from the start, at zero.
func (s *Set) Counters(name, help, label string, values ...string) *prometheus.CounterVec {
	counters := s.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	for _, value := range values {
		counters.WithLabelValues(value)
	}
	return counters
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
	s.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
		usersMu.Lock()
		defer usersMu.Unlock()
		var sum float64
		for _, user := range s.users {
			sum += user.readers[index]()
		}
		return show(sum)
	})
}

// Collect implements prometheus.Collector.
func (s *Set) Collect(metrics chan<- prometheus.Metric) {
	for _, h := range s.hot {
		h.flush()
	}
	s.Collector.Collect(metrics)
}
