package scans

import (
	"context"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// A sink tells the outside what a guard's scans find and do.
type sink interface {
	// publish is told how each job ended, unless it was postponed. An error makes the worker back off. It does not
	// keep the outcome from later sinks.
	publish(context.Context, *outcome) error
}

// An unlinkSink is a sink that is also told of each deletion as it happens, from the scan's goroutines.
type unlinkSink interface {
	unlinked(v1alpha1.Unlink)
}

// newSinks lists the sinks, in the order in which they are told. Whoever sees a scan's event or its line in the log
// finds it in the metrics and the status too.
func newSinks(w *worker, guard *v1alpha1.CacheGuard) []sink {
	return []sink{
		newMetricsSink(w, guard),
		newStatusSink(w),
		logSink{w.log},
		eventSink{w.runner.status.Events, w.status},
	}
}
