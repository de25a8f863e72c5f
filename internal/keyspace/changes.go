package keyspace

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/change"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// How long saving the ledger may take once the scan has been cancelled.
const settleTimeout = 10 * time.Second

// changes is what a scan has done, and what it has held back.
type changes struct {
	unlinked, bytesFreed, repaired int64
	wouldUnlink, wouldRepair       int64
	// spent also counts the changes that were sent and never answered.
	spent budget
	// attempts are the first unlinks that were tried. held says, by rule, why others were not.
	attempts []*entry
	held     map[*rule.Rule]string
	// obstacles holds a message for each reason that a change was not made.
	obstacles map[string]string
}

// The reasons why changes are held back, gravest first.
var obstacleReasons = []string{ReasonUnlinkBlocked, ReasonChangeFailed, ReasonPrefixConflict, ReasonReadOnlyReplica, ReasonBudgetExhausted}

func (c *changes) note(reason, message string) {
	if c.obstacles == nil {
		c.obstacles = map[string]string{}
	}
	if c.obstacles[reason] == "" {
		c.obstacles[reason] = message
	}
}

type budget struct{ unlinks, repairs int64 }

// allowance returns what the hourly budgets had left when the scan started.
func (s *scan) allowance() budget {
	unlinks, repairs := s.Ledger.Left(s.spec.Scan, s.started)
	return budget{unlinks, repairs}
}

// spend saves the planned changes as made, runs work, and then saves what was really spent. A crash in
// between therefore never refills the budget.
func (s *scan) spend(ctx context.Context, planned budget, work func() error) error {
	if s.SaveLedger == nil || s.spec.Scan.DryRun {
		return work()
	}
	before := s.changes.spent
	if err := s.SaveLedger(ctx, s.Ledger.With(time.Now(), before.unlinks+planned.unlinks, before.repairs+planned.repairs)); err != nil {
		s.changes.held = nil
		return fmt.Errorf("saving the hourly budget, which must come before any change: %w", err)
	}
	err := work()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	if err := s.SaveLedger(ctx, s.Ledger.With(time.Now(), s.changes.spent.unlinks, s.changes.spent.repairs)); err != nil {
		s.Logger.WarnContext(ctx, "The hourly budget still counts changes that were only planned", "error", err)
	}
	return err
}

// gate is the last check before a change.
func (s *scan) gate(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.BeforeChange != nil && ctx.Err() == nil {
		if err := s.BeforeChange(ctx); err != nil {
			return fmt.Errorf("stopped before a change: %w", err)
		}
	}
	return context.Cause(ctx)
}

// spare returns why a key must not be changed in any way.
func (s *scan) spare(node *server.Node, key *rule.Key) (fate, bool) {
	if node.Replica {
		s.changes.note(ReasonReadOnlyReplica, "The server is a replica, so nothing was changed: give the master's address to enforce.")
		return fate{v1alpha1.OutcomeReported, "not changed: the server is a replica"}, true
	}
	if guard := s.otherGuard(key.Name); guard != "" {
		s.changes.note(ReasonPrefixConflict, fmt.Sprintf("Keys under %s were not changed, because %s also governs them: "+
			"leave them to one guard.", s.name(key.Rule), guard))
		return fate{v1alpha1.OutcomeSpared, guard + " also governs this key"}, true
	}
	return fate{}, false
}

// refusesWrites matches the replies of a server that takes no write from anybody, which more rights would not mend.
var refusesWrites = regexp.MustCompile(`\b(MISCONF|NOREPLICAS|READONLY|OOM)\b`)

// failure records a change that was refused or never answered.
func (s *scan) failure(ctx context.Context, node *server.Node, outcome change.Outcome) fate {
	if outcome.Result == change.Unconfirmed {
		return fate{v1alpha1.OutcomeFailed, fmt.Sprintf("the change may have been made: %v", node.Explain(context.WithoutCancel(ctx), outcome.Err))}
	}
	message := sentence("A change failed", outcome.Err)
	if !refusesWrites.MatchString(message) {
		message += " Changes need scripts, and the rights of the enforcing ACL."
	}
	s.changes.note(ReasonChangeFailed, message)
	return fate{v1alpha1.OutcomeFailed, fmt.Sprint(outcome.Err)}
}
