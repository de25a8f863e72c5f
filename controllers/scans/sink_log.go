package scans

import (
	"context"
	"log/slog"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
)

// loggedFindings is as many as a status lists.
const loggedFindings = 50

// logSink logs a line for each finding that a scan left, and then its summary. The engine logs the changes.
type logSink struct{ log *slog.Logger }

func (s logSink) publish(_ context.Context, o *outcome) error {
	if !o.isNews() {
		return nil
	}
	if o.verdict.Reason == v1alpha1.ReasonPrefixConflict {
		// The status does not name the guards of other namespaces.
		s.log.Info("Other guards govern keys in this database", "peers", governingGuards(o.foreign))
	}
	left := report.Unresolved(o.result.Report)
	for _, f := range left[:min(len(left), loggedFindings)] {
		s.log.Info("Finding", "kind", f.Kind, "key", f.Key, "prefix", f.Prefix, "node", f.Node, "outcome", f.Outcome, "detail", f.Message)
	}
	s.log.Info(report.Summary(o.result), "scope", o.job.scope(), "result", o.resultLabel(), "unlinked", o.result.Unlinked, "repaired", o.result.Repaired)
	return nil
}

func governingGuards(foreign []match.ForeignPrefix) []string {
	var guards []string
	for _, prefix := range foreign {
		if !prefix.Ignore {
			guards = append(guards, prefix.Guard)
		}
	}
	return slices.Compact(guards)
}
