package keyspace

import (
	"context"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/change"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/walk"
)

const (
	repairsInPipeline = 100
	// A key's due time is read twice, and network delay can put the readings on either side of a cliff's edge.
	cliffMargin = 250 * time.Millisecond
	// No repair makes a key due sooner than this.
	shortestTTL = time.Second
	// A module's key is taken to be slow to free from this size up.
	bigModuleBytes = 1 << 20
)

var outOfRepairs = fate{v1alpha1.OutcomeReported, "not repaired: the hourly budget is spent"}

// repairer mends TTLs in a second walk. Cliffs are known only once the first has ended, and keeping every
// faulty key's name until then would take memory without bound.
type repairer struct {
	*scan
	cliffs map[*rule.Rule][]*cliff
	faults *faults
	// left is how many more repairs the scan may send.
	left int64
}

// fix is one planned repair.
type fix struct {
	key   *rule.Key
	cliff *cliff // nil unless the key is on one and has no fault of its own
	ttl   time.Duration
}

// made returns the fate of a key that got its new TTL, or would have. A cliff's keys have no finding of their own.
func (f fix) made(outcome v1alpha1.Outcome) fate {
	if f.cliff != nil {
		return fate{outcome: outcome}
	}
	return fate{outcome, "new TTL " + v1alpha1.Duration(f.ttl.Round(time.Second)).String()}
}

func (s *scan) repair(ctx context.Context) error {
	r := &repairer{scan: s, cliffs: map[*rule.Rule][]*cliff{}, faults: newFaults()}
	expected := s.ttls.repairable.found
	for _, c := range s.ttls.cliffs {
		if c.rule.Repairs() {
			r.cliffs[c.rule], expected = append(r.cliffs[c.rule], c), expected+c.Keys
		}
	}
	if expected == 0 {
		return nil
	}
	// The margin is for keys that are written between the two walks.
	if r.left = min(s.allowance().repairs, 2*expected+repairsInPipeline); r.left == 0 {
		r.noteBudget()
		return nil
	}
	s.begin(PhaseRepairing, s.databaseSize())
	s.Logger.InfoContext(ctx, "Repairing TTLs", "keys", expected, "dryRun", s.spec.Scan.DryRun)
	err := s.spend(ctx, budget{repairs: r.left}, func() error { return s.group.Each(ctx, r.walk) })
	s.Logger.InfoContext(ctx, "Repaired TTLs", "keys", s.changes.repaired)
	if err == nil {
		err = s.group.Verify(ctx)
	}
	r.conclude(err == nil)
	return err
}

func (r *repairer) walk(ctx context.Context, node *server.Node) error {
	lister := &walk.Walker{Node: node, Rules: r.rules, Needs: func(governing *rule.Rule) walk.Needs {
		return walk.Needs{TTL: governing.Repairs() && (r.ttls.faulty[governing.Index] > 0 || r.cliffs[governing] != nil)}
	}}
	sizer := &walk.Walker{Node: node, Rules: r.rules, Needs: func(*rule.Rule) walk.Needs { return walk.Needs{Size: true} }}
	return lister.Run(ctx, func(ctx context.Context, keys []rule.Key) error {
		seen := len(keys)
		keys = slices.DeleteFunc(keys, func(key rule.Key) bool { return key.Gone || key.TTLFault() == "" && r.cliffOf(&key) == nil })
		// Whether a key is slow to free does not depend on its own prefix's limits.
		sized := make([]rule.Key, len(keys))
		for i := range keys {
			sized[i] = rule.Key{Name: keys[i].Name, Rule: r.rules.Default()}
		}
		if err := sizer.Measure(ctx, sized); err != nil {
			return err
		}
		for fixes := range slices.Chunk(r.plan(node, keys, sized, seen), repairsInPipeline) {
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
func (r *repairer) plan(node *server.Node, keys, sized []rule.Key, seen int) []fix {
	r.mu.Lock()
	defer r.mu.Unlock()
	var fixes []fix
	for i := range keys {
		if sized[i].Gone {
			continue
		}
		f := fix{key: &keys[i], cliff: r.cliffOf(&keys[i])}
		f.key.Bytes, f.key.Type, f.key.Length = sized[i].Bytes, sized[i].Type, sized[i].Length
		if held, isHeld := r.hold(node, f.key, &sized[i]); isHeld {
			r.record(node, f, held)
		} else if !r.place(&f) {
			r.record(node, f, fate{v1alpha1.OutcomeReported, "not repaired: there is no time to move it to without making a cliff; raise ttl.jitter"})
		} else {
			fixes, r.left = append(fixes, f), r.left-1
		}
	}
	r.advance(seen)
	return fixes
}

func (r *repairer) hold(node *server.Node, key, sized *rule.Key) (fate, bool) {
	if f, spared := r.spare(node, key); spared {
		return f, true
	}
	module := sized.Type != "" && rule.LengthCommand(sized.Type) == ""
	slowToFree := sized.Type != rule.String && sized.Big() || sized.LengthErr != nil || module && (sized.BytesErr != nil || sized.Bytes >= bigModuleBytes)
	switch {
	case slowToFree && !node.LazyExpiry():
		return fate{v1alpha1.OutcomeSpared, "a big collection blocks Redis when it expires, unless lazyfree-lazy-expire is yes: set that, and allow CONFIG GET"}, true
	case r.left == 0:
		r.noteBudget()
		return outOfRepairs, true
	}
	return fate{}, false
}

func (r *repairer) noteBudget() {
	r.changes.note(ReasonBudgetExhausted, "The hourly budget leaves TTLs for later: wait, or raise scan.maxRepairsPerHour.")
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

func (r *repairer) apply(ctx context.Context, node *server.Node, fixes []fix) (err error) {
	var outcomes []change.Outcome
	if !r.spec.Scan.DryRun {
		expiries := make([]change.Expiry, len(fixes))
		for i, f := range fixes {
			expiries[i] = change.Expiry{Key: f.key, TTL: f.ttl}
		}
		outcomes, err = change.Expire(ctx, node, expiries, func() error { return r.gate(ctx) })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, f := range fixes {
		if r.spec.Scan.DryRun {
			r.changes.wouldRepair++
			r.record(node, f, f.made(v1alpha1.OutcomeWouldRepair))
			continue
		}
		if outcomes[i].Spent() {
			r.changes.spent.repairs++
		}
		switch outcomes[i].Result {
		case change.Done:
			r.changes.repaired++
			r.record(node, f, f.made(v1alpha1.OutcomeRepaired))
		case change.Refused, change.Unconfirmed:
			if f.cliff != nil {
				r.ttls.calendars[f.key.Rule.Index].Add(f.key.Due())
			}
			r.record(node, f, r.failure(ctx, node, outcomes[i]))
		default:
			// Its owner has rewritten the key, or the scan is ending.
		}
	}
	return err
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
