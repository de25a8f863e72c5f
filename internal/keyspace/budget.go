package keyspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// How long saving the ledger may take once the scan has been cancelled.
const settleTimeout = 10 * time.Second

// budget counts changes.
type budget struct {
	unlinks, repairs int64
	// byLimit says how many of them count against each typo guard.
	byLimit map[*offenders]int64
}

// allowance returns what the hourly budgets had left when the scan started.
func (s *scan) allowance() budget {
	unlinks, repairs := s.Ledger.Left(s.spec.Scan, s.started)
	return budget{unlinks: unlinks, repairs: repairs}
}

// fairShares splits a total among demands: equally, but that what a small demand leaves goes to the larger ones.
func fairShares(demands []int64, total int64) []int64 {
	order := make([]int, len(demands))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(demands[a], demands[b]) })
	shares := make([]int64, len(demands))
	for served, i := range order {
		shares[i] = min(demands[i], total/int64(len(order)-served))
		total -= shares[i]
	}
	return shares
}

// spend saves the planned changes as made, runs work, and then saves what was really spent. A crash in
// between therefore never refills the budget.
func (s *scan) spend(ctx context.Context, planned budget, work func() error) error {
	if s.SaveLedger == nil || s.spec.Scan.DryRun || planned.unlinks+planned.repairs == 0 {
		return work()
	}
	if err := s.SaveLedger(ctx, s.ledgerWith(planned)); err != nil {
		s.changes.held = nil
		return fmt.Errorf("saving the hourly budget, which must come before any change: %w", err)
	}
	err := work()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	if err := s.SaveLedger(ctx, s.ledgerWith(budget{})); err != nil {
		s.Logger.WarnContext(ctx, "The hourly budget still counts changes that were only planned", "error", err)
	}
	return err
}

// ledgerWith returns the ledger with what this scan has spent, and what it plans to.
func (s *scan) ledgerWith(planned budget) v1alpha1.Ledger {
	now, spent := time.Now(), s.changes.spent
	ledger := s.Ledger.With(now, spent.unlinks+planned.unlinks, spent.repairs+planned.repairs)
	for _, o := range slices.Concat(s.big.offenders, s.ttls.offenders) {
		if o != nil && !o.unlimited {
			entry := o.changed
			entry.Keys += planned.byLimit[o]
			ledger = ledger.WithOffenders(now, entry)
		}
	}
	return ledger
}
