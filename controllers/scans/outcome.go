package scans

import (
	"errors"
	"slices"
	"sync"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/metrics"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace"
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

	// Result is the engine's. That of a partial scan also counts the changes of the scans before it.
	*keyspace.Result
	// lastScan is the report as the status shows it, and verdict is what that makes of Compliant.
	lastScan v1alpha1.Report
	verdict  keyspace.Verdict
	// nothingNew says that a partial scan found and changed nothing that the status did not show already.
	nothingNew bool
	took       time.Duration
	// foreign lists the prefixes that other guards governed when the scan began.
	foreign []keyspace.ForeignPrefix
	unlinks unlinkTally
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

// repaired counts the TTLs that this scan repaired.
func (o *outcome) repaired() int64 {
	if o.Result == nil || !o.job.isFull() {
		return 0
	}
	return o.Repaired
}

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

// unlinkTally counts the deletions of one scan. It is safe for concurrent use.
type unlinkTally struct {
	mu          sync.Mutex
	keys, bytes int64
	firstNames  []string
}

func (t *unlinkTally) add(unlink v1alpha1.Unlink) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keys++
	t.bytes += unlink.Bytes
	if len(t.firstNames) < namedKeys {
		t.firstNames = append(t.firstNames, unlink.Key)
	}
}

func (t *unlinkTally) count() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.keys
}
