package scans

import (
	"context"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/controllers/peers"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/pace"
)

// Guards are often applied together, and one counts as a peer only once it has logged in. So a scan waits for
// the first probe of those at its address, but not for long: a stranger could keep one from ever ending.
const (
	newcomerWait = 10 * time.Second
	newcomerPoll = 50 * time.Millisecond
)

func (w *worker) awaitNewcomers(ctx context.Context) error {
	for deadline := time.Now().Add(newcomerWait); time.Now().Before(deadline); {
		waiting, err := peers.HasNewcomer(ctx, w.runner.status.Client, w.guard)
		if err != nil || !waiting {
			return err
		}
		if err := pace.Sleep(ctx, newcomerPoll); err != nil {
			return err
		}
	}
	return nil
}

// logConflict names the guards that may have held a scan back. Its status does not name those of other namespaces.
func (w *worker) logConflict(o *outcome, foreign []keyspace.ForeignPrefix) {
	if keyspace.Judge(o.Report).Reason != keyspace.ReasonPrefixConflict {
		return
	}
	var guards []string
	for _, prefix := range foreign {
		if !prefix.Ignore {
			guards = append(guards, prefix.Guard)
		}
	}
	w.log.Info("Other guards govern keys in this database", "peers", slices.Compact(guards))
}
