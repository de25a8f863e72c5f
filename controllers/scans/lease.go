package scans

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// leaderLease tells whether this process still holds the lease. The election notices a loss only when a renewal
// times out, which for a process that was frozen is seconds after it has carried on working.
type leaderLease struct {
	live client.Reader
	// key has no namespace if there is no election.
	key client.ObjectKey
	// self is this process's identity in the election.
	self string
}

// noteElected is called once this process is elected, when the lease names it.
func (l *leaderLease) noteElected(ctx context.Context) (err error) {
	l.self, err = l.holder(ctx)
	return err
}

// check returns errNotLeader if the lease names anybody else.
func (l *leaderLease) check(ctx context.Context) error {
	holder, err := l.holder(ctx)
	if err == nil && holder != l.self {
		return errNotLeader
	}
	return err
}

func (l *leaderLease) holder(ctx context.Context) (string, error) {
	if l.key.Namespace == "" {
		return "", nil
	}
	var lease coordinationv1.Lease
	if err := l.live.Get(ctx, l.key, &lease); err != nil {
		return "", fmt.Errorf("reading the leader's lease: %w", err)
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}
