package finding

import (
	"cmp"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/top"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

// List counts findings of one kind and keeps the worst, in memory that does not grow with their number.
type List struct {
	Kind            *Kind
	Found, Resolved int64
	// RemainingByClass is kept for a kind that partial scans look for, since one replaces only some classes.
	RemainingByClass map[facts.Class]int64

	policy *match.Policy
	worst  *top.List[*Entry]
	byRule []*top.List[*Entry]
}

// NewList returns an empty list.
func NewList(kind *Kind, policy *match.Policy) *List {
	l := &List{Kind: kind, RemainingByClass: map[facts.Class]int64{}, policy: policy, worst: top.New[*Entry](kind.Listed)}
	for range policy.Rules.All {
		l.byRule = append(l.byRule, top.New[*Entry](kind.ExamplesOfRule))
	}
	return l
}

// Add counts a finding with its outcome.
func (l *List) Add(f *Finding, outcome Outcome) {
	l.Found++
	if outcome.Resolved {
		l.Resolved++
	} else if l.Kind.InPartialScans {
		l.RemainingByClass[f.Key.Class()]++
	}
	id, score := f.Key.ID(), top.Score{0, f.Severity[0], f.Severity[1]}
	if l.Kind.Priority != nil {
		score[0] = l.Kind.Priority(outcome.Result)
	}
	build := func() *Entry {
		e := NewEntry(l.policy, f)
		e.id, e.score, e.limit = id, score, f.Limit
		e.SetOutcome(outcome)
		return e
	}
	l.worst.Offer(id, score, build)
	l.byRule[f.Key.Rule.Index].Offer(id, score, build)
}

// ResolveByRemoval resolves the finding about a key that was removed for another fault.
func (l *List) ResolveByRemoval(key *facts.Key, result v1alpha1.Outcome) {
	l.Resolved++
	for _, kept := range []*top.List[*Entry]{l.worst, l.byRule[key.Rule.Index]} {
		if e, listed := kept.Get(key.ID()); listed {
			e.Outcome = result
		}
	}
}

// Decide gives an outcome to each listed finding that has none.
func (l *List) Decide(outcomeUnder func(*match.Rule, *Limit) Outcome) {
	for _, e := range l.entries() {
		if e.Outcome == "" {
			e.SetOutcome(outcomeUnder(e.Rule, e.limit))
		}
	}
}

// entries returns all that is kept, some of it twice.
func (l *List) entries() []*Entry {
	entries := l.worst.Items()
	for _, examples := range l.byRule {
		entries = append(entries, examples.Items()...)
	}
	return entries
}

// Worst returns what a report shows of the lists of one kind.
func Worst(kind *Kind, lists []*List) []*Entry {
	var entries []*Entry
	for _, l := range lists {
		entries = append(entries, l.entries()...)
	}
	slices.SortStableFunc(entries, func(a, b *Entry) int { return b.score.Compare(a.score) })

	// Each rule's worst comes in the first round, its second worst in the next, and all that is no example in the last.
	rounds, seen, ofRule := make([][]*Entry, kind.ExamplesOfRule+1), map[facts.ID]bool{}, map[*match.Rule]int{}
	for _, e := range entries {
		if !seen[e.id] {
			round := min(ofRule[e.Rule], kind.ExamplesOfRule)
			rounds[round] = append(rounds[round], e)
			seen[e.id] = true
			ofRule[e.Rule]++
		}
	}
	entries = slices.Concat(rounds...)
	entries = entries[:min(len(entries), kind.Listed)]
	slices.SortStableFunc(entries, func(a, b *Entry) int { return cmp.Compare(min(b.score[0], 0), min(a.score[0], 0)) })
	return entries
}
