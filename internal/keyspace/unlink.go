package keyspace

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/change"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
)

// unlink deletes the largest candidates that the typo guard and the budget allow.
func (s *scan) unlink(ctx context.Context) error {
	s.changes.held = map[*rule.Rule]string{}
	allowed, demands := make([][]*candidate, len(s.rules.All)), make([]int64, len(s.rules.All))
	for _, r := range s.rules.All {
		allowed[r.Index], demands[r.Index] = s.pastTypoGuard(r)
	}
	var queue []*candidate
	var waiting int64
	planned := budget{byLimit: map[*offenders]int64{}}
	for i, share := range fairShares(demands, s.allowance().unlinks) {
		r, taken := s.rules.All[i], allowed[i][:min(int64(len(allowed[i])), share)]
		queue, planned.byLimit[s.big.offenders[i]] = append(queue, taken...), int64(len(taken))
		s.changes.byRule[i].OverBudget += demands[i] - share
		waiting += demands[i] - share
		if demands[i] > share {
			s.changes.held[r] = cmp.Or(s.changes.held[r], "not unlinked: the hourly budget is spent")
		}
		s.changes.held[r] = cmp.Or(s.changes.held[r], "not unlinked yet: one scan holds only so many long names")
	}
	slices.SortStableFunc(queue, func(a, b *candidate) int { return weight(&b.key).Compare(weight(&a.key)) })
	planned.unlinks = int64(len(queue))
	if waiting > 0 {
		s.changes.note(ReasonBudgetExhausted, fmt.Sprintf("The hourly budget leaves %s for later: wait, or raise scan.maxUnlinksPerHour.", count(waiting, "big key")))
	}
	if len(queue) == 0 {
		return nil
	}
	s.begin(PhaseUnlinking, int64(len(queue)))
	return s.spend(ctx, planned, func() error {
		for i := range queue {
			if err := s.unlinkOne(ctx, queue[i].node, &queue[i].key); err != nil {
				s.changes.held = nil
				return queue[i].node.Explain(ctx, err)
			}
			s.advance(1)
		}
		return nil
	})
}

// pastTypoGuard returns those of a rule's candidates that the typo guard allows, and how many keys it allows in all.
func (s *scan) pastTypoGuard(r *rule.Rule) (allowed []*candidate, keys int64) {
	if s.big.eligible[r.Index] == 0 {
		return nil, 0
	}
	big, judged := s.census(r)
	gone := s.big.offenders[r.Index].others()
	candidates, share := s.big.candidates[r.Index].Items(), rule.Share{Offenders: big + gone, Keys: judged + gone}
	if !share.Exceeds(r.Limits.MaxUnlinkPercent) {
		return candidates, s.big.eligible[r.Index]
	}
	allowed = slices.DeleteFunc(candidates, func(c *candidate) bool { return !share.MayUnlink(&c.key) })
	if held := s.big.eligible[r.Index] - int64(len(allowed)); held > 0 {
		s.changes.held[r] = "not unlinked: so many keys break this limit that it may be mistyped"
		s.changes.note(ReasonUnlinkBlocked, fmt.Sprintf("The typo guard keeps %s under %s: %d of its %d keys were big in the last hour, which is over %d%%, "+
			"so a limit may be mistyped. Correct it, or raise bigKey.maxUnlinkPercent.",
			count(held, "big key"), s.name(r), share.Offenders, share.Keys, r.Limits.MaxUnlinkPercent))
	}
	return allowed, int64(len(allowed))
}

// census returns how many of a rule's keys are big, and how many were judged. A narrowed scan has seen
// only some types, and takes the rest from the scan before it.
func (s *scan) census(r *rule.Rule) (offenders, keys int64) {
	for c, n := range s.big.left {
		if c.rule == r.Index {
			offenders += n
		}
	}
	keys = s.big.judged[r.Index]
	if s.Growth == nil {
		return offenders, keys
	}
	last := s.Growth.last.memory
	for c, n := range last.left {
		if c.rule == r.Index && !slices.Contains(s.Growth.Types, c.keyType) {
			offenders += n
		}
	}
	// Every key that the database has lost since may have been this rule's.
	return offenders, max(keys, offenders, last.judged[r.Index]-max(last.databaseSize-s.databaseSize(), 0))
}

func (s *scan) unlinkOne(ctx context.Context, node *server.Node, key *rule.Key) (err error) {
	e := s.newEntry(v1alpha1.KindBigKey, node, key, key.Breach())
	details := []any{"length", key.Length, "breach", key.Breach()}
	f := fate{outcome: v1alpha1.OutcomeWouldUnlink}
	if s.spec.Scan.DryRun {
		s.changes.byRule[key.Rule.Index].WouldUnlink++
		s.changes.wouldBeGone[tally.IDOf(key.Name)] = class{key.Rule.Index, key.Type}
		if s.Logger.Enabled(ctx, slog.LevelInfo) {
			s.audit(ctx, slog.LevelInfo, "Would unlink a big key", node, key, details...)
		}
	} else {
		var outcome change.Outcome
		outcome, err = change.Unlink(ctx, node, key, func() error {
			if err := s.gate(ctx); err != nil {
				return err
			}
			s.audit(ctx, slog.LevelInfo, "Unlinking a big key", node, key, details...)
			return nil
		})
		if outcome.Result == change.NotSent {
			return err
		}
		if f = s.recordUnlink(ctx, node, key, e, outcome); outcome.Result == change.Done {
			s.audit(ctx, slog.LevelInfo, "Unlinked a big key", node, key, details...)
		} else {
			s.audit(ctx, slog.LevelWarn, "A big key was not seen to be unlinked", node, key, append(details, "outcome", f.outcome, "why", f.why)...)
		}
	}
	if len(s.changes.attempts) < listedBigKeys {
		s.changes.attempts = append(s.changes.attempts, e.settle(f))
	}
	return err
}

func (s *scan) recordUnlink(ctx context.Context, node *server.Node, key *rule.Key, e *entry, outcome change.Outcome) fate {
	if outcome.Spent() {
		s.changes.spent.unlinks++
		s.big.offenders[key.Rule.Index].add(key.Name)
	}
	switch outcome.Result {
	case change.Done:
		s.big.left[class{key.Rule.Index, key.Type}]--
		s.changes.byRule[key.Rule.Index].Unlinked++
		s.changes.bytesFreed += key.Bytes
		if key.TTL > 0 {
			s.fullness.addEvictable(node, -key.Bytes)
		}
		s.forgetKeysize(node, key)
		s.ttls.unlinked(key)
		if s.OnUnlink != nil {
			s.OnUnlink(v1alpha1.Unlink{
				Time: metav1.Now(), Key: keyname.Shorten(e.Key), Prefix: keyname.Shorten(s.show(key.Rule.Prefix)), Bytes: key.Bytes, Message: key.Breach(),
			})
		}
		return fate{outcome: v1alpha1.OutcomeUnlinked}
	case change.Changed:
		s.big.left[class{key.Rule.Index, key.Type}]--
		return fate{v1alpha1.OutcomeSpared, "it had shrunk, gone or been replaced when it was checked again"}
	case change.Unproven:
		return fate{v1alpha1.OutcomeSpared, "its size could not be proven when it was checked again: set maxElements as well"}
	case change.Consumed:
		return consumed
	}
	return s.failure(ctx, node, outcome)
}
