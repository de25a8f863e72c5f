package scans

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// statusStore holds a worker's copy of its guard, and writes the status to the API server. It is safe for concurrent
// use, and its lock is never held during a request.
type statusStore struct {
	runner *Runner
	key    client.ObjectKey
	uid    types.UID

	mu    sync.Mutex
	guard *v1alpha1.CacheGuard
	// edits counts the calls of edit, which tells the later of two revisions.
	edits int
	saved revision
}

// revision is the status as it was after so many edits.
type revision struct {
	status *v1alpha1.CacheGuardStatus
	edits  int
}

func newStatusStore(runner *Runner, guard *v1alpha1.CacheGuard) *statusStore {
	guard = guard.DeepCopy()
	guard.ManagedFields, guard.Annotations = nil, nil // They can be large, and one copy is held for every guard.
	return &statusStore{
		runner: runner, key: client.ObjectKeyFromObject(guard), uid: guard.UID,
		guard: guard, saved: revision{status: guard.Status.DeepCopy()},
	}
}

// snapshot returns a copy of the guard, with the edits so far and the resource version of the last write.
func (s *statusStore) snapshot() *v1alpha1.CacheGuard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.guard.DeepCopy()
}

// edit changes the status in memory. The change must not block.
func (s *statusStore) edit(change func(*v1alpha1.CacheGuard)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.guard)
	s.edits++
}

// save returns once the edits so far are stored. It writes whole values, never increments, so a write that fails or is
// repeated loses and doubles nothing. It goes ahead even if the worker is being stopped, but only on the leader.
//
// Saves may overlap. Each takes its revision after it has read the guard, and the API server refuses a write if another
// came after that read, so an older revision never replaces a newer one. A save whose edits another has stored meanwhile
// writes nothing, so none loses to the others for long. An edit that only undoes one whose write is under way counts as
// stored, until that write has ended; the next save then mends it.
func (s *statusStore) save(ctx context.Context) error {
	edits, changed := s.editCount()
	if !changed {
		return nil
	}
	return s.runner.callAPI(context.WithoutCancel(ctx), func(ctx context.Context) error {
		if err := s.runner.lease.check(ctx); err != nil {
			return err
		}
		var written *revision
		stored, err := s.runner.status.Edit(ctx, s.key, s.uid, func(live *v1alpha1.CacheGuard) {
			written = s.revisionToWrite(edits)
			if written != nil {
				copyWorkerFields(&live.Status, written.status.DeepCopy())
			}
		})
		if err != nil {
			return fmt.Errorf("writing the status: %w", err)
		}
		if written != nil {
			s.markSaved(*written, stored.ResourceVersion)
		}
		return nil
	})
}

// saveLedger stores a new ledger. If it cannot, the former stays, so changes that were only planned spend no budget.
func (s *statusStore) saveLedger(ctx context.Context, ledger v1alpha1.Ledger) error {
	var former v1alpha1.Ledger
	s.edit(func(guard *v1alpha1.CacheGuard) { former, guard.Status.Ledger = guard.Status.Ledger, ledger })
	err := s.save(ctx)
	if err != nil {
		s.edit(func(guard *v1alpha1.CacheGuard) { guard.Status.Ledger = former })
	}
	return err
}

// unlinkCounts returns status.totalUnlinked, and how many of those deletions the API server does not have yet.
func (s *statusStore) unlinkCounts() (total, unsaved int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	total = s.guard.Status.TotalUnlinked
	return total, total - s.saved.status.TotalUnlinked
}

// editCount returns the count of edits so far, and whether the status differs from the saved one.
func (s *statusStore) editCount() (edits int, changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.edits, !equality.Semantic.DeepEqual(s.saved.status, &s.guard.Status)
}

// revisionToWrite returns the latest revision, or nil if so many edits are saved already.
func (s *statusStore) revisionToWrite(edits int) *revision {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saved.edits >= edits {
		return nil
	}
	return &revision{status: s.guard.Status.DeepCopy(), edits: s.edits}
}

func (s *statusStore) markSaved(written revision, resourceVersion string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if written.edits >= s.saved.edits {
		s.saved, s.guard.ResourceVersion = written, resourceVersion
	}
}

// copyWorkerFields copies the parts of a status that workers write. The rest is the reconciler's.
func copyWorkerFields(to, from *v1alpha1.CacheGuardStatus) {
	conditions, mall := to.Conditions, to.Mall
	*to = *from
	to.Conditions, to.Mall = conditions, mall
	for _, condition := range from.Conditions {
		if condition.Type == v1alpha1.ConditionRedisReachable || slices.Contains(scanConditions, condition.Type) {
			meta.SetStatusCondition(&to.Conditions, condition)
		}
	}
}
