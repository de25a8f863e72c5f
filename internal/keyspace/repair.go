package keyspace

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/change"
	"cacheguard.dev/cacheguard/internal/keyspace/headroom"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
)

const (
	repairsInPipeline = 100
	// No repair makes a key due sooner than this.
	shortestTTL = time.Second
)

var outOfRepairs = fate{v1alpha1.OutcomeReported, "not repaired: the hourly budget is spent"}

// repairer mends TTLs in a second walk. Cliffs are known only once the first has ended, and keeping every
// faulty key's name until then would take memory without bound.
type repairer struct {
	*scan
	cliffs map[*rule.Rule][]*cliff
	faults *faults
	quota  *repairQuota
	// evictsByTTL holds the servers on which a TTL makes a key evictable.
	evictsByTTL map[*server.Node]bool
}

// fix is one planned repair.
type fix struct {
	key   *rule.Key
	cliff *cliff // nil unless the key is on one and has no fault of its own
	ttl   time.Duration
}

// cuts reports whether the fix shortens a TTL that is above its rule's max.
func (f fix) cuts() bool { return f.key.TTLFault() == v1alpha1.KindLongTTL }

func (s *scan) repair(ctx context.Context) error {
	r := &repairer{scan: s, cliffs: map[*rule.Rule][]*cliff{}, faults: newFaults(), evictsByTTL: map[*server.Node]bool{}}
	for _, node := range s.group.Nodes {
		r.evictsByTTL[node] = headroom.Read(node.Info, node.Settings.Database).EvictsKeysWithTTL()
	}
	for _, c := range s.ttls.cliffs {
		if c.rule.Repairs() {
			r.cliffs[c.rule] = append(r.cliffs[c.rule], c)
		}
	}
	demands, cuts := s.repairDemands(r.cliffs)
	if total(demands) == 0 {
		return nil
	}
	s.begin(PhaseRepairing, s.databaseSize())
	if mustShare(demands, s.allowance().repairs) {
		if err := r.dropProtected(ctx, demands); err != nil {
			return err
		}
		s.begin(PhaseRepairing, s.databaseSize())
	}
	r.quota = s.newRepairQuota(demands, cuts)
	err := s.spend(ctx, r.quota.planned(), func() error { return r.walk(ctx, r.repairPage) })
	if err == nil {
		err = s.group.Verify(ctx)
	}
	r.conclude(err == nil)
	return err
}

// dropProtected takes the keys that get no TTL whatever the budget out of the demands, so that they take no other
// rule's share. Only a walk of its own can tell which they are.
func (r *repairer) dropProtected(ctx context.Context, demands []int64) error {
	return r.walk(ctx, func(_ context.Context, node *server.Node, fixes []fix) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, f := range fixes {
			index := f.key.Rule.Index
			demanded := !f.cuts() || !r.ttls.cutsBlocked[index]
			if _, spared := r.spareFromRepair(node, f.key); spared && demanded {
				demands[index] = max(demands[index]-1, 0)
			}
		}
		return nil
	})
}

func (r *repairer) repairPage(ctx context.Context, node *server.Node, fixes []fix) error {
	for pipeline := range slices.Chunk(r.plan(node, fixes), repairsInPipeline) {
		if err := r.apply(ctx, node, pipeline); err != nil {
			return err
		}
	}
	return nil
}

// plan chooses new TTLs for a page's keys, and records those that get none.
func (r *repairer) plan(node *server.Node, wanted []fix) []fix {
	r.mu.Lock()
	defer r.mu.Unlock()
	var fixes []fix
	for _, f := range wanted {
		if held, isHeld := r.hold(node, f); isHeld {
			r.record(node, f, held)
			continue
		}
		placed := r.place(&f)
		if !placed {
			r.record(node, f, fate{v1alpha1.OutcomeReported, "not repaired: there is no time to move it to without making a cliff; raise ttl.jitter"})
			continue
		}
		r.quota.take(f)
		fixes = append(fixes, f)
	}
	return fixes
}

// spareFromRepair returns why a key gets no new TTL whatever the budget.
func (r *repairer) spareFromRepair(node *server.Node, key *rule.Key) (fate, bool) {
	if _, gone := r.changes.wouldBeGone[tally.IDOf(key.Name)]; gone {
		return fate{outcome: v1alpha1.OutcomeWouldUnlink}, true
	}
	if spared, isSpared := r.protection(node, key); isSpared {
		return spared, true
	}
	switch {
	case key.FieldsWithTTL:
		return fate{v1alpha1.OutcomeSpared, "fields have TTLs of their own, which a TTL on the key would cut short: correct those of its fields"}, true
	case key.TTLErr != nil:
		return fate{v1alpha1.OutcomeSpared, "fields may have TTLs of their own: " + key.TTLErr.Error()}, true
	case key.SlowToFree() && !node.LazyExpiry():
		return fate{v1alpha1.OutcomeSpared, "a big collection blocks Redis when it expires, unless lazyfree-lazy-expire is yes: set that, and allow CONFIG GET"}, true
	}
	return fate{}, false
}

// hold returns why a key gets no new TTL in this scan.
func (r *repairer) hold(node *server.Node, f fix) (fate, bool) {
	if spared, isSpared := r.spareFromRepair(node, f.key); isSpared {
		return spared, true
	}
	switch index := f.key.Rule.Index; {
	case f.cuts() && r.ttls.cutsBlocked[index]:
		return fate{outcome: v1alpha1.OutcomeReported}, true
	case f.cuts() && r.quota.cuts[index] == 0:
		return fate{v1alpha1.OutcomeReported, "not cut yet: more keys break this limit than the scan had counted"}, true
	case r.quota.left(index) == 0:
		r.changes.byRule[index].OverBudget++
		r.changes.note(ReasonBudgetExhausted, "The hourly budget leaves TTLs for later: wait, or raise scan.maxRepairsPerHour.")
		return outOfRepairs, true
	}
	return fate{}, false
}

// place picks a fix's TTL, and moves the key there in its rule's calendar.
func (r *repairer) place(f *fix) bool {
	policy, calendar := f.key.Rule.TTL, r.ttls.calendars[f.key.Rule.Index]
	shortest, longest := policy.Base.Std(), policy.Base.Std()+policy.Spread()
	switch {
	case f.cliff != nil:
		shortest, longest = max(f.key.TTL-policy.Spread(), f.key.TTL/2, shortestTTL), f.key.TTL-shortestTTL
	case f.key.TTL != rule.NoTTL:
		shortest, longest = max(policy.Max.Std()-policy.Spread(), shortest), policy.Max.Std()
	}
	if shortest > longest {
		return false
	}
	now := time.Now()
	due, placed := calendar.Place(now.Add(shortest), now.Add(longest))
	if f.ttl = due.Sub(now); placed && f.cliff != nil {
		calendar.Remove(f.key.Due())
	}
	return placed
}

func (r *repairer) apply(ctx context.Context, node *server.Node, fixes []fix) error {
	if r.spec.Scan.DryRun {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, f := range fixes {
			r.changes.byRule[f.key.Rule.Index].WouldRepair++
			r.recordMade(node, f, v1alpha1.OutcomeWouldRepair)
		}
		return nil
	}
	expiries := make([]change.Expiry, len(fixes))
	for i, f := range fixes {
		expiries[i] = change.Expiry{Key: f.key, TTL: f.ttl}
	}
	outcomes, err := change.Expire(ctx, node, expiries, func() error {
		if err := r.gate(ctx); err != nil {
			return err
		}
		for _, f := range fixes {
			r.audit(ctx, slog.LevelInfo, "Repairing a TTL", node, f.key, "ttl", ttlText(f.key.TTL), "newTTL", ttlText(f.ttl))
		}
		return nil
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, f := range fixes {
		r.recordOutcome(ctx, node, f, outcomes[i])
	}
	return err
}

func ttlText(ttl time.Duration) string {
	if ttl == rule.NoTTL {
		return "none"
	}
	return v1alpha1.Duration(ttl.Round(time.Second)).String()
}
