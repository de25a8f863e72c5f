package scans

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	corev1 "k8s.io/api/core/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/metrics"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

const (
	// A summary names the first few keys of each outcome, in at most namesLength, so that all fit in an event.
	namedKeys   = 5
	namesLength = 330
	// loggedFindings is as many as a status lists.
	loggedFindings = 50
)

// conclude stores the status, and tells of a scan in the metrics, the log and one event.
func (w *worker) conclude(ctx context.Context, o *outcome) error {
	w.runner.metrics.Scanned(w.key, o.scope, o.result(), o.repaired())
	err := w.save(ctx)

	left := o.unresolved()
	for _, f := range left[:min(len(left), loggedFindings)] {
		w.log.Info("Finding", "kind", f.Kind, "key", f.Key, "prefix", f.Prefix, "node", f.Node, "outcome", f.Outcome, "detail", f.Message)
	}
	summary := o.summary()
	w.log.Info(summary, "scope", o.scope, "result", o.result(), "unlinked", o.unlinked, "repaired", o.repaired())

	kind := corev1.EventTypeNormal
	if o.unlinked > 0 || o.result() == metrics.ResultFailed || o.err == nil && keyspace.Judge(o.Report).Compliance != keyspace.Compliant {
		kind = corev1.EventTypeWarning
	}
	// Events about one resource version are merged, whatever their notes. Each scan's save makes a new one.
	w.runner.status.Events.Eventf(w.guard, nil, kind, o.eventReason(), "Scan", "%s", status.Shorten(summary))
	return err
}

func (o *outcome) eventReason() string {
	switch {
	case interrupted(o.err):
		return "ScanInterrupted"
	case o.err != nil:
		return v1alpha1.ReasonScanIncomplete
	case o.scope == metrics.ScopeEarly:
		return "EarlyWarning"
	default:
		return v1alpha1.ReasonScanComplete
	}
}

// summary says what was scanned, what was changed and what was left.
func (o *outcome) summary() string {
	var parts []string
	switch {
	case o.err != nil:
		parts = append(parts, fmt.Sprintf("The scan stopped early: %.200s.", o.err.Error()))
	case o.scope == metrics.ScopeEarly:
		parts = append(parts, fmt.Sprintf("Scanned early, because %s keys grew.", english.WordSeries(o.Narrowed, "and")))
	default:
		parts = append(parts, fmt.Sprintf("Scanned %s in %s.", count(o.Keys, "key"), o.Duration))
	}
	if o.DryRun {
		parts = append(parts, fmt.Sprintf("Dry run: would unlink %s and repair %s.", count(o.WouldUnlink, "key"), count(o.WouldRepair, "TTL")))
	}
	if o.unlinked > 0 {
		var names []string
		for _, unlink := range o.unlinks {
			names = append(names, unlink.Key)
		}
		parts = append(parts, fmt.Sprintf("Unlinked %s (%s): %s.", count(o.unlinked, "key"), humanize.IBytes(uint64(o.bytesFreed)), list(names, o.unlinked)))
	}
	if o.repaired() > 0 {
		parts = append(parts, fmt.Sprintf("Repaired %s.", count(o.repaired(), "TTL")))
	}
	if left := o.unresolved(); len(left) > 0 {
		var names []string
		for _, f := range left[:min(len(left), namedKeys)] {
			names = append(names, fmt.Sprintf("%s (%s, %s)", keyname.Shorten(cmp.Or(f.Key, f.Prefix, f.Node)), f.Kind, f.Outcome))
		}
		parts = append(parts, fmt.Sprintf("Left %s: %s.", count(o.Remaining, "finding"), list(names, o.Remaining)))
	}
	return strings.Join(parts, " ")
}

// unresolved returns the listed key findings that a finished scan left as they were.
func (o *outcome) unresolved() (left []v1alpha1.Finding) {
	if o.err != nil || o.Remaining == 0 {
		return nil
	}
	for _, f := range o.Findings {
		if !f.Kind.IsAdvice() && f.Outcome != v1alpha1.OutcomeUnlinked && f.Outcome != v1alpha1.OutcomeRepaired {
			left = append(left, f)
		}
	}
	return left
}

// list joins the first names of total.
func list(names []string, total int64) string {
	for len(names) > 1 && len(strings.Join(names, ", ")) > namesLength {
		names = names[:len(names)-1]
	}
	text := strings.Join(names, ", ")
	if more := total - int64(len(names)); more > 0 {
		text += " and " + humanize.Comma(more) + " more"
	}
	return text
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}
