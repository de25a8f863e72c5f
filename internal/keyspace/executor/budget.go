package executor

import (
	"context"
	"fmt"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/action"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
)

// How long saving the ledger may take once the scan has been cancelled.
const finalSaveTimeout = 10 * time.Second

// budgets follows what one scan spends of the hourly budgets.
type budgets struct {
	config  *Config
	started time.Time
	// spent also counts the changes that were sent and never answered, and those of a dry run.
	spent  map[*action.Budget]int64
	guards []*typoGuard
}

func newBudgets(config *Config) *budgets {
	return &budgets{config: config, started: config.Clock.Now(), spent: map[*action.Budget]int64{}}
}

// left returns how many more changes a budget allows this scan.
func (b *budgets) left(budget *action.Budget) int64 {
	return max(budget.Left(b.config.Ledger, b.config.Scan, b.started)-b.spent[budget], 0)
}

// newGuard returns the typo guard of a limit, whose offenders are then stored with the budgets.
func (b *budgets) newGuard(limit *finding.Limit) *typoGuard {
	guard := newTypoGuard(limit, b.config.Ledger, b.started)
	b.guards = append(b.guards, guard)
	return guard
}

// reservation is the most that an action is about to spend, in all and under each typo guard.
type reservation struct {
	budget  *action.Budget
	changes int64
	byGuard map[*typoGuard]int64
}

// spend saves the reserved changes as made, runs work, and then saves what was really spent. A crash in between
// therefore never refills the budget.
func (b *budgets) spend(ctx context.Context, reserved reservation, work func() error) error {
	save := b.config.SaveLedger
	if save == nil || b.config.Scan.DryRun || reserved.changes == 0 {
		return work()
	}
	if err := save(ctx, b.ledgerWith(reserved)); err != nil {
		return fmt.Errorf("saving the hourly budget, which must come before any change: %w", err)
	}
	err := work()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalSaveTimeout)
	defer cancel()
	if err := save(ctx, b.ledgerWith(reservation{budget: reserved.budget})); err != nil {
		b.config.Logger.WarnContext(ctx, "The hourly budget still counts changes that were only planned", "error", err)
	}
	return err
}

// ledgerWith returns the ledger with what this scan has spent, and what it is about to.
func (b *budgets) ledgerWith(reserved reservation) v1alpha1.Ledger {
	now := b.config.Clock.Now()
	ledger := reserved.budget.Spend(b.config.Ledger, now, reserved.changes)
	for budget, spent := range b.spent {
		ledger = budget.Spend(ledger, now, spent)
	}
	for _, guard := range b.guards {
		if !guard.isOff() {
			entry := guard.changed
			entry.Keys += reserved.byGuard[guard]
			ledger = ledger.WithOffenders(now, entry)
		}
	}
	return ledger
}
