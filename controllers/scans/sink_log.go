package scans

import (
	"context"
	"log/slog"
	"slices"

	"cacheguard.dev/cacheguard/internal/keyspace"
)

// loggedFindings is as many as a status lists.
const loggedFindings = 50

// logSink logs a line for each finding that a scan left, and then its summary. The engine logs the changes.
type logSink struct{ log *slog.Logger }

func (s logSink) publish(_ context.Context, o *outcome) error {
	if !o.isNews() {
		return nil
	}
	if o.verdict.Reason == keyspace.ReasonPrefixConflict {
		// The status does not name the guards of other namespaces.
		s.log.Info("Other guards govern keys in this database", "peers", governingGuards(o.foreign))
	}
	left := o.unresolved()
	for _, f := range left[:min(len(left), loggedFindings)] {
		s.log.Info("Finding", "kind", f.Kind, "key", f.Key, "prefix", f.Prefix, "node", f.Node, "outcome", f.Outcome, "detail", f.Message)
	}
	s.log.Info(o.summary(), "scope", o.job.scope(), "result", o.resultLabel(), "unlinked", o.unlinks.count(), "repaired", o.repaired())
	return nil
}

func governingGuards(foreign []keyspace.ForeignPrefix) []string {
	var guards []string
	for _, prefix := range foreign {
		if !prefix.Ignore {
			guards = append(guards, prefix.Guard)
		}
	}
	return slices.Compact(guards)
}
