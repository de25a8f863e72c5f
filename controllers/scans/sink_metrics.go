package scans

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/metrics"
)

// metricsSink counts scans and changes. The gauges need no sink: they are read from the status.
type metricsSink struct {
	metrics *metrics.Metrics
	guard   client.ObjectKey
}

func newMetricsSink(w *worker, guard *v1alpha1.CacheGuard) metricsSink {
	w.runner.metrics.Prepare(guard)
	return metricsSink{metrics: w.runner.metrics, guard: w.key}
}

func (s metricsSink) unlinked(unlink v1alpha1.Unlink) { s.metrics.Unlinked(s.guard, unlink) }

func (s metricsSink) publish(_ context.Context, o *outcome) error {
	switch {
	case o.ending != unreachable:
		s.metrics.Scanned(s.guard, o.job.scope(), o.resultLabel(), o.result.Repaired)
	case o.job.isFull(): // It was due, so it counts as failed although it never started.
		s.metrics.Scanned(s.guard, o.job.scope(), o.resultLabel(), 0)
	}
	return nil
}
