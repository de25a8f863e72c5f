package scans

import (
	"context"
	"errors"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/controllers/peers"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace"
)

// The reasons to stop a scan that are no fault of the scan's.
var (
	errChanged  = errors.New("the guard or one of its Secrets changed")
	errNewPeer  = errors.New("another guard now governs keys that this scan may change")
	errShutdown = errors.New("the operator is stopping")
	errDeposed  = errors.New("the operator is no longer the leader")
)

func interrupted(err error) bool {
	return slices.ContainsFunc([]error{errChanged, errNewPeer, errShutdown, errDeposed, status.ErrGone}, func(cause error) bool {
		return errors.Is(err, cause)
	})
}

// mayChange is asked before each change to Redis. A watch can lag, so it asks the API server itself whether the
// guard still exists with the same spec; if that cannot be told, nothing changes.
func (w *worker) mayChange(ctx context.Context, foreign []keyspace.ForeignPrefix) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := w.runner.leader.check(ctx); err != nil {
		return err
	}
	live, err := w.runner.status.Read(ctx, w.key, w.uid)
	if err != nil {
		return fmt.Errorf("reading the guard before a change: %w", err)
	}
	if live.Generation != w.generation {
		return errChanged
	}
	now, err := peers.Prefixes(ctx, w.runner.status.Client, live)
	if err == nil && keyspace.NewlyForeign(live.Spec, foreign, now) {
		return errNewPeer
	}
	return err
}

// leadership tells whether this process still holds the lease. The election notices a loss only when a renewal
// times out, which for a process that was frozen is seconds after it has carried on working.
type leadership struct {
	live   client.Reader
	lease  client.ObjectKey
	holder string
}

// begin is called on being elected, when the holder is this process.
func (l *leadership) begin(ctx context.Context) (err error) {
	l.holder, err = l.read(ctx)
	return err
}

func (l *leadership) check(ctx context.Context) error {
	holder, err := l.read(ctx)
	if err == nil && holder != l.holder {
		return errDeposed
	}
	return err
}

func (l *leadership) read(ctx context.Context) (string, error) {
	if l.lease.Namespace == "" {
		return "", nil
	}
	var lease coordinationv1.Lease
	if err := l.live.Get(ctx, l.lease, &lease); err != nil {
		return "", fmt.Errorf("reading the leader's lease: %w", err)
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}
