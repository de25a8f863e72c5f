package keyspace

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/change"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
)

// changes is what a scan has done, and what it has held back.
type changes struct {
	byRule     []v1alpha1.Changes
	bytesFreed int64
	// wouldBeGone holds the keys that a dry run would have unlinked, and so would not have repaired.
	wouldBeGone map[tally.ID]class
	// spent also counts the changes that were sent and never answered.
	spent budget
	// attempts are the first unlinks that were tried. held says, by rule, why others were not.
	attempts []*entry
	held     map[*rule.Rule]string
	// obstacles holds a message for each reason that a change was not made.
	obstacles map[string]string
	// warning tells of a side effect of the changes.
	warning string
}

// The reasons why changes are held back, gravest first.
var obstacleReasons = []string{
	ReasonUnlinkBlocked, ReasonRepairBlocked, ReasonChangeFailed, ReasonPrefixConflict, ReasonReadOnlyReplica, ReasonHotKeysUnknown, ReasonBudgetExhausted,
}

func (c *changes) note(reason, message string) {
	if c.obstacles == nil {
		c.obstacles = map[string]string{}
	}
	if c.obstacles[reason] == "" {
		c.obstacles[reason] = message
	}
}

// total sums the changes of every rule.
func (c *changes) total() (sum v1alpha1.Changes) {
	for _, counts := range c.byRule {
		sum.Unlinked += counts.Unlinked
		sum.Repaired += counts.Repaired
		sum.WouldUnlink += counts.WouldUnlink
		sum.WouldRepair += counts.WouldRepair
	}
	return sum
}

// audit logs a change to a key, whatever level the logger is set to. The details are pairs of a name and a value.
func (s *scan) audit(ctx context.Context, level slog.Level, message string, node *server.Node, key *rule.Key, details ...any) {
	record := slog.NewRecord(time.Now(), level, message, 0)
	record.AddAttrs(slog.String("key", s.showKey(key.Name)), slog.Int("database", s.database), slog.String("node", node.Address),
		slog.String("type", server.Printable(key.Type)), slog.Int64("bytes", key.Bytes))
	record.Add(details...)
	_ = s.Logger.Handler().Handle(ctx, record) // slog.Logger drops that error too.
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
