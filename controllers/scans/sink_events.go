package scans

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
)

// eventSink emits one Kubernetes event for a scan.
type eventSink struct {
	events events.EventRecorder
	status *statusStore
}

func (s eventSink) publish(_ context.Context, o *outcome) error {
	if !o.isNews() {
		return nil
	}
	// Events about one resource version are merged, whatever their notes. The status sink has just made a new one.
	s.events.Eventf(s.status.snapshot(), nil, eventType(o), eventReason(o), "Scan", "%s", status.Shorten(report.Summary(o.result)))
	return nil
}

// eventType goes by what the note tells of, which for a partial scan is its own findings.
func eventType(o *outcome) string {
	if o.result.Unlinked > 0 || o.ending == failed || o.ending == completed && report.Judge(o.result.Report).Compliance != report.Compliant {
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
}

func eventReason(o *outcome) string {
	switch {
	case o.ending == interrupted:
		return "ScanInterrupted"
	case o.ending == failed:
		return v1alpha1.ReasonScanIncomplete
	case !o.job.isFull():
		return "EarlyWarning"
	default:
		return v1alpha1.ReasonScanComplete
	}
}
