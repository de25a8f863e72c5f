// Package metrics exports what guards find and do. No label is ever taken from a key's name, and a guard's series
// go when it does.
package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

// The values of the label "result".
const (
	ResultComplete    = "complete"
	ResultFailed      = "failed"
	ResultInterrupted = "interrupted"
)

// The values of the label "scope".
const (
	ScopeFull    = "full"
	ScopePartial = "early"
)

// Metrics holds the counters. The gauges are read from each guard's status, so a restart does not blank them.
type Metrics struct {
	gauges                               gauges
	scans, unlinks, bytesFreed, repaired *prometheus.CounterVec
}

// New returns metrics for the guards in cache.
func New(cache client.Reader, clock clock.PassiveClock) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, withGuard(labels))
	}
	return &Metrics{
		gauges:     gauges{cache: cache, clock: clock},
		scans:      counter("cacheguard_scans_total", "Scans that have ended.", "scope", "result"),
		unlinks:    counter("cacheguard_unlinked_keys_total", "Keys that were unlinked.", "prefix"),
		bytesFreed: counter("cacheguard_unlinked_bytes_total", "The memory that unlinked keys used.", "prefix"),
		repaired:   counter("cacheguard_repaired_ttls_total", "TTLs that were repaired."),
	}
}

func withGuard(labels []string) []string { return append([]string{"namespace", "guard"}, labels...) }

// Start exports the metrics until ctx ends. A manager calls it on the leader alone, so no series is doubled.
func (m *Metrics) Start(ctx context.Context) error {
	for _, collector := range []prometheus.Collector{m.scans, m.unlinks, m.bytesFreed, m.repaired, m.gauges} {
		if err := metrics.Registry.Register(collector); err != nil {
			return err
		}
		defer metrics.Registry.Unregister(collector)
	}
	<-ctx.Done()
	return nil
}

// Prepare starts a guard's counters at 0, without which increase() would miss their first step.
func (m *Metrics) Prepare(guard *v1alpha1.CacheGuard) {
	m.scans.WithLabelValues(guard.Namespace, guard.Name, ScopeFull, ResultComplete)
	m.scans.WithLabelValues(guard.Namespace, guard.Name, ScopeFull, ResultFailed)
	m.repaired.WithLabelValues(guard.Namespace, guard.Name)
	for _, prefix := range guard.Spec.Prefixes {
		if prefix.BigKey != nil && prefix.BigKey.Action == v1alpha1.ActionUnlink {
			shown := keyname.Shorten(keyname.Show(prefix.Prefix, guard.Spec.Scan.KeyNames != v1alpha1.KeyNamesFull))
			m.unlinks.WithLabelValues(guard.Namespace, guard.Name, shown)
			m.bytesFreed.WithLabelValues(guard.Namespace, guard.Name, shown)
		}
	}
}

// Scanned counts a scan and the TTLs that it repaired.
func (m *Metrics) Scanned(guard client.ObjectKey, scope, result string, repaired int64) {
	m.scans.WithLabelValues(guard.Namespace, guard.Name, scope, result).Inc()
	m.repaired.WithLabelValues(guard.Namespace, guard.Name).Add(float64(repaired))
}

// Unlinked counts one deletion.
func (m *Metrics) Unlinked(guard client.ObjectKey, unlink v1alpha1.Unlink) {
	m.unlinks.WithLabelValues(guard.Namespace, guard.Name, unlink.Prefix).Inc()
	m.bytesFreed.WithLabelValues(guard.Namespace, guard.Name, unlink.Prefix).Add(float64(unlink.Bytes))
}

// Forget removes a guard's counters.
func (m *Metrics) Forget(guard client.ObjectKey) {
	for _, counter := range []*prometheus.CounterVec{m.scans, m.unlinks, m.bytesFreed, m.repaired} {
		counter.DeletePartialMatch(prometheus.Labels{"namespace": guard.Namespace, "guard": guard.Name})
	}
}
