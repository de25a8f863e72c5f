package terminal

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/cli/phrase"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/words"
)

const (
	statusRows = 5
	// overdue is how late a scan can be before that suggests that no operator is running.
	overdue = 2 * time.Minute
)

var (
	conditionOrder = []string{
		v1alpha1.ConditionReady, v1alpha1.ConditionRedisReachable, v1alpha1.ConditionWorkloadReady, v1alpha1.ConditionScanned, v1alpha1.ConditionCompliant,
	}
	conditionResults = map[metav1.ConditionStatus]v1alpha1.CheckResult{
		metav1.ConditionTrue: v1alpha1.CheckPassed, metav1.ConditionFalse: v1alpha1.CheckFailed, metav1.ConditionUnknown: v1alpha1.CheckUnknown,
	}
)

// Status prints what a person on call asks of a guard, in that order: whether to believe it, what is
// wrong, what it has deleted, and what it found.
func (p *Printer) Status(guard *v1alpha1.CacheGuard, now time.Time, all bool) error {
	limit, status := rowLimit(statusRows, all), guard.Status
	p.paragraph("", strong, guard.Namespace+"/"+guard.Name+gap+redisconn.FromSpec(guard.Spec.Redis, "").URL())
	for _, warning := range warnings(guard, now) {
		p.paragraph("! ", unsure, warning)
	}
	p.conditions(status.Conditions, now)
	p.heading("Scans")
	p.table(schedule(guard, now))
	p.unlinks(status, now, limit)
	if report := status.LastScan; report != nil {
		p.changes(*report)
		p.findings(report.Findings, limit)
		p.prefixes(*report, limit)
		p.steps(phrase.Cures(report.Findings))
	}
	return p.flush()
}

func warnings(guard *v1alpha1.CacheGuard, now time.Time) []string {
	var all []string
	status := guard.Status
	switch {
	case status.ObservedGeneration < 1:
		all = append(all, "No operator has seen this guard yet. If that lasts, check that one runs and watches this namespace.")
	case status.ObservedGeneration < guard.Generation:
		all = append(all, "The operator has not seen the last edit: what follows describes the spec before it.")
	case status.NextScanTime != nil && status.Progress == nil && now.Sub(status.NextScanTime.Time) > overdue:
		all = append(all, "A scan was due "+ago(*status.NextScanTime, now)+", so what follows may be stale. Check that the operator runs.")
	}
	if stalled := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled); stalled != nil && stalled.Status == metav1.ConditionTrue {
		all = append(all, "Stalled until somebody acts: "+stalled.Message)
	}
	if guard.Spec.Suspend {
		all = append(all, fmt.Sprintf("Scans are suspended. To start them again: kubectl cacheguard resume %s -n %s", guard.Name, guard.Namespace))
	}
	return all
}

func (p *Printer) conditions(conditions []metav1.Condition, now time.Time) {
	var rows []row
	for _, name := range conditionOrder {
		condition := meta.FindStatusCondition(conditions, name)
		if condition == nil {
			continue
		}
		note := condition.Message
		if condition.Status != metav1.ConditionTrue {
			note = condition.Reason + ": " + note
		}
		if slices.ContainsFunc(rows, func(r row) bool { return r.note == note }) {
			note = condition.Reason + ", as above."
		}
		since := "for " + phrase.Span(now.Sub(condition.LastTransitionTime.Time))
		rows = append(rows, row{[]cell{resultMarks[conditionResults[condition.Status]], left(plain, name), left(faint, since)}, note})
	}
	if len(rows) > 0 {
		p.blank()
		p.table(rows)
	}
}

func schedule(guard *v1alpha1.CacheGuard, now time.Time) []row {
	var rows []row
	add := func(label, note string) { rows = append(rows, row{[]cell{left(faint, label)}, note}) }
	status, scan := guard.Status, guard.Spec.Scan
	switch last := status.LastScan; {
	case last == nil:
		add("Last", "None yet.")
	case !last.Complete:
		add("Last", ago(last.StartTime, now)+", partial: "+report.Totals(*last))
	default:
		add("Last", ago(last.StartTime, now)+": "+report.Totals(*last))
	}
	request := guard.Annotations[v1alpha1.ScanRequestedAtAnnotation]
	switch progress := status.Progress; {
	case progress != nil:
		note := "Started " + ago(progress.StartTime, now) + ". " + progress.Step + ": " + words.Count(progress.Done) + " so far"
		if progress.Total > progress.Done {
			note += " (" + phrase.Percent(progress.Done, progress.Total) + ")"
		}
		add("Running", note+".")
	case request != "" && request != status.LastHandledScanRequest:
		add("Next", "Requested, and not yet finished.")
	case status.NextScanTime != nil:
		add("Next", fmt.Sprintf("In %s (every %s).", phrase.Span(status.NextScanTime.Sub(now)), scan.Interval))
	}
	add("Policy", phrase.PermittedChanges(guard.Spec))
	if unlinks, repairs := status.Ledger.Spent(now); unlinks+repairs > 0 && scan.MaxUnlinksPerHour != nil && scan.MaxRepairsPerHour != nil {
		add("Budget", fmt.Sprintf("%s of %s and %s of %s used in the last hour.",
			words.Count(unlinks), words.Plural(int64(*scan.MaxUnlinksPerHour), "unlink"),
			words.Count(repairs), words.Plural(int64(*scan.MaxRepairsPerHour), "repair")))
	}
	return rows
}

func (p *Printer) unlinks(status v1alpha1.CacheGuardStatus, now time.Time, limit int) {
	if len(status.RecentUnlinks) == 0 {
		return
	}
	p.heading("Recently unlinked (" + words.Count(status.TotalUnlinked) + " in all)")
	var rows []row
	for _, unlink := range status.RecentUnlinks {
		rows = append(rows, row{[]cell{left(accent, unlink.Key), right(plain, words.Bytes(unlink.Bytes)), right(faint, ago(unlink.Time, now))}, unlink.Message})
	}
	p.firstRows(rows, limit)
}

func ago(t metav1.Time, now time.Time) string { return phrase.Span(now.Sub(t.Time)) + " ago" }
