package keyspace

import (
	"context"
	"log/slog"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/change"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

func (r *repairer) recordOutcome(ctx context.Context, node *server.Node, f fix, outcome change.Outcome) {
	index := f.key.Rule.Index
	if outcome.Spent() {
		r.changes.spent.repairs++
		if f.cuts() {
			r.ttls.offenders[index].add(f.key.Name)
		}
	}
	switch outcome.Result {
	case change.Done:
		r.changes.byRule[index].Repaired++
		if f.key.TTL == rule.NoTTL {
			r.fullness.addEvictable(node, f.key.Bytes)
		}
		r.recordMade(node, f, v1alpha1.OutcomeRepaired)
		return
	case change.NotSent:
		return
	case change.Changed: // Its owner has rewritten the key, which is then no finding.
	case change.Consumed:
		r.recordUnmoved(node, f, consumed)
	default:
		r.recordUnmoved(node, f, r.failure(ctx, node, outcome))
	}
	r.audit(ctx, slog.LevelWarn, "A TTL was not seen to be repaired", node, f.key, "result", outcome.Result)
}

// recordMade notes a key that got its new TTL, or would have. A cliff's keys have no finding of their own.
func (r *repairer) recordMade(node *server.Node, f fix, outcome v1alpha1.Outcome) {
	if f.cliff != nil {
		return
	}
	why := "new TTL " + ttlText(f.ttl)
	if f.key.TTL == rule.NoTTL && r.evictsByTTL[node] {
		policy := server.Printable(node.Info["maxmemory_policy"])
		why += ", which lets " + policy + " evict it"
		r.changes.warning = "Under " + policy + ", a key that is given a TTL can be evicted before it expires."
	}
	r.record(node, f, fate{outcome, why})
}

// recordUnmoved notes a key that keeps its TTL although a new one was planned.
func (r *repairer) recordUnmoved(node *server.Node, f fix, result fate) {
	if f.cliff != nil {
		r.ttls.calendars[f.key.Rule.Index].Add(f.key.Due())
	}
	r.record(node, f, result)
}

func (r *repairer) record(node *server.Node, f fix, result fate) {
	switch {
	case f.cliff == nil:
		r.recordFault(r.faults, node, f.key, result)
	case result.why != "":
		f.cliff.fate = result
	}
}

// conclude replaces the first walk's findings with the second's.
func (r *repairer) conclude(complete bool) {
	if !complete {
		if r.faults.found == 0 {
			return
		}
		r.faults.found = max(r.faults.found, r.ttls.repairable.found)
	}
	r.ttls.repairable = r.faults
	for _, c := range r.ttls.cliffs {
		switch {
		case !complete || !c.rule.Repairs() || r.ttls.calendars[c.rule.Index].Stands(c.Cliff):
		case r.spec.Scan.DryRun:
			c.fate = fate{outcome: v1alpha1.OutcomeWouldRepair}
		default:
			c.fate = fate{outcome: v1alpha1.OutcomeRepaired}
		}
	}
}
