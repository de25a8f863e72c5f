package scans

import (
	"errors"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/metrics"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
)

// ending is the way in which a job ended.
type ending int

const (
	completed   ending = iota
	failed             // The scan stopped part-way.
	interrupted        // The operator stopped the scan: see isInterruption.
	unreachable        // No scan started, because the probe before it failed.
	postponed          // No scan started, because the API server is away or the worker is stopping.
)

// The reasons to stop a scan that are no fault of the scan's.
var (
	errChanged   = errors.New("the guard or one of its Secrets changed")
	errNewPeer   = errors.New("another guard now governs keys that this scan may change")
	errShutdown  = errors.New("the operator is stopping")
	errNotLeader = errors.New("the operator is no longer the leader")
)

func isInterruption(err error) bool {
	return slices.ContainsFunc([]error{errChanged, errNewPeer, errShutdown, errNotLeader, status.ErrGone}, func(cause error) bool {
		return errors.Is(err, cause)
	})
}

// endingOf returns the ending of a scan that started, and returned err.
func endingOf(err error) ending {
	switch {
	case err == nil:
		return completed
	case isInterruption(err):
		return interrupted
	default:
		return failed
	}
}

// outcome is what came of a job.
type outcome struct {
	job    *job
	ending ending
	// err is why the job did not complete.
	err error

	// The rest is set only if a scan started.

	// result is the engine's, and covers this scan alone.
	result *report.Result
	// lastScan is the report as the status shows it, and verdict is what that makes of Compliant.
	lastScan v1alpha1.Report
	verdict  report.Verdict
	// nothingNew says that a partial scan found and changed nothing that the status did not show already.
	nothingNew bool
	took       time.Duration
	// foreign lists the prefixes that other guards governed when the scan began.
	foreign []match.ForeignPrefix
}

// obstacle returns the error that the worker must back off from, if any. A scan that failed part-way is no obstacle:
// its trigger decides when to try again.
func (o *outcome) obstacle() error {
	if o.ending == failed {
		return nil
	}
	return o.err
}

// isNews reports whether the outcome deserves an event and a line in the log.
func (o *outcome) isNews() bool { return o.ending != unreachable && !o.nothingNew }

// resultLabel names the ending in the metrics and the log.
func (o *outcome) resultLabel() string {
	switch o.ending {
	case completed:
		return metrics.ResultComplete
	case interrupted:
		return metrics.ResultInterrupted
	default:
		return metrics.ResultFailed
	}
}
