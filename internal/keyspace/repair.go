package keyspace

import (
	"context"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/change"
	"cacheguard.dev/cacheguard/internal/keyspace/headroom"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
	"cacheguard.dev/cacheguard/internal/keyspace/walk"
)

const (
	repairsInPipeline = 100
	// A key's due time is read twice, and network delay can put the readings on either side of a cliff's edge.
	cliffMargin = 250 * time.Millisecond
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
	r.quota = s.newRepairQuota(r.cliffs)
	planned := r.quota.planned()
	if planned.repairs == 0 {
		for index, demand := range r.quota.demands {
			r.noteOverBudget(index, demand)
		}
		return nil
	}
	s.begin(PhaseRepairing, s.databaseSize())
	err := s.spend(ctx, planned, func() error { return s.group.Each(ctx, r.walk) })
	if err == nil {
		err = s.group.Verify(ctx)
	}
	r.conclude(err == nil)
	return err
}

func (r *repairer) walk(ctx context.Context, node *server.Node) error {
	lister := &walk.Walker{Node: node, Rules: r.rules, Needs: func(governing *rule.Rule) walk.Needs {
		counts := r.ttls.counts[governing.Index]
		return walk.Needs{TTL: governing.Repairs() && (counts.missing+counts.long > 0 || r.cliffs[governing] != nil)}
	}}
	inspector := &walk.Walker{Node: node, Rules: r.rules, Needs: func(*rule.Rule) walk.Needs {
		return walk.Needs{Size: true, Protections: true, Frequency: r.usesLFU(node)}
	}}
	return lister.Run(ctx, func(ctx context.Context, keys []rule.Key) error {
		seen := len(keys)
		keys = slices.DeleteFunc(keys, func(key rule.Key) bool { return key.Gone || key.TTLFault() == "" && r.cliffOf(&key) == nil })
		// Whether a key is slow to free does not depend on its own prefix's limits.
		for i := range keys {
			keys[i].Rule, keys[i].Type = r.rules.Default(), ""
		}
		if err := inspector.Measure(ctx, keys); err != nil {
			return err
		}
		for i := range keys {
			keys[i].Rule = r.rules.Match(keys[i].Name)
		}
		if err := r.recognise(ctx, keys, func(*rule.Key) bool { return true }); err != nil {
			return err
		}
		for fixes := range slices.Chunk(r.plan(node, keys, seen), repairsInPipeline) {
			if err := r.apply(ctx, node, fixes); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *repairer) cliffOf(key *rule.Key) *cliff {
	if key.ReadAt.IsZero() || key.TTLFault() != "" {
		return nil
	}
	for _, c := range r.cliffs[key.Rule] {
		if c.Holds(key.Due()) || c.Holds(key.Due().Add(cliffMargin)) || c.Holds(key.Due().Add(-cliffMargin)) {
			return c
		}
	}
	return nil
}

// plan chooses new TTLs for a page's keys, and records those that get none.
func (r *repairer) plan(node *server.Node, keys []rule.Key, seen int) []fix {
	r.mu.Lock()
	defer r.mu.Unlock()
	var fixes []fix
	for i := range keys {
		if keys[i].Gone {
			continue
		}
		f := fix{key: &keys[i], cliff: r.cliffOf(&keys[i])}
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
	r.advance(seen)
	return fixes
}

// hold returns why a key gets no new TTL.
func (r *repairer) hold(node *server.Node, f fix) (fate, bool) {
	if _, gone := r.changes.wouldBeGone[tally.IDOf(f.key.Name)]; gone {
		return fate{outcome: v1alpha1.OutcomeWouldUnlink}, true
	}
	if spared, isSpared := r.protection(node, f.key); isSpared {
		return spared, true
	}
	index := f.key.Rule.Index
	switch {
	case f.key.FieldsWithTTL:
		return fate{v1alpha1.OutcomeSpared, "some of its fields have TTLs of their own, which a TTL on the key would cut short: give the others one"}, true
	case f.key.SlowToFree() && !node.LazyExpiry():
		return fate{v1alpha1.OutcomeSpared, "a big collection blocks Redis when it expires, unless lazyfree-lazy-expire is yes: set that, and allow CONFIG GET"}, true
	case f.cuts() && r.ttls.cutsBlocked[index]:
		return fate{outcome: v1alpha1.OutcomeReported}, true
	case f.cuts() && r.quota.cuts[index] == 0:
		return fate{v1alpha1.OutcomeReported, "not cut yet: more keys break this limit than the scan had counted"}, true
	case r.quota.left(index) == 0:
		r.noteOverBudget(index, 1)
		return outOfRepairs, true
	}
	return fate{}, false
}

func (r *repairer) noteOverBudget(ruleIndex int, keys int64) {
	if keys > 0 {
		r.changes.byRule[ruleIndex].OverBudget += keys
		r.changes.note(ReasonBudgetExhausted, "The hourly budget leaves TTLs for later: wait, or raise scan.maxRepairsPerHour.")
	}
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
			r.logFor(node, f.key).InfoContext(ctx, "Repairing a TTL", "ttl", ttlText(f.key.TTL), "newTTL", ttlText(f.ttl))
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
	r.logFor(node, f.key).WarnContext(ctx, "A TTL was not seen to be repaired", "result", outcome.Result)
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
