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
	} else if l.Kind.InPartialScans() {
		l.RemainingByClass[f.Key.Class()]++
	}
	id, score := f.Key.ID(), top.Score{0, f.Severity[0], f.Severity[1]}
	if l.Kind.Priority != nil && l.Kind.Priority(outcome) {
		score[0] = 1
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

// KeepUnreached goes on counting the findings of an earlier pass that this list's, cut short, did not reach.
func (l *List) KeepUnreached(earlier *List) {
	// Only a list that has room for all that it was given can tell which those are.
	if l.Found <= int64(l.Kind.Listed) {
		unreached := slices.DeleteFunc(earlier.entries(), func(e *Entry) bool {
			_, reached := l.worst.Get(e.id)
			return reached
		})
		for _, e := range unreached {
			l.worst.Offer(e.id, e.score, func() *Entry { return e })
			l.byRule[e.Rule.Index].Offer(e.id, e.score, func() *Entry { return e })
		}
	}
	l.Found, l.Resolved = max(l.Found+earlier.Resolved, earlier.Found), l.Resolved+earlier.Resolved
}

// Decide gives an outcome to each listed finding that has none.
func (l *List) Decide(outcomeUnder func(*match.Rule, *Limit) Outcome) {
	for _, e := range l.entries() {
		if e.Outcome == "" {
			e.SetOutcome(outcomeUnder(e.Rule, e.limit))
		}
	}
}

// entries returns all that is kept, the worst first.
func (l *List) entries() []*Entry {
	entries := l.worst.Items()
	for _, examples := range l.byRule {
		entries = append(entries, slices.DeleteFunc(examples.Items(), func(e *Entry) bool {
			_, amongWorst := l.worst.Get(e.id)
			return amongWorst
		})...)
	}
	slices.SortStableFunc(entries, worstFirst)
	return entries
}

func worstFirst(a, b *Entry) int { return b.score.Compare(a.score) }

// Worst returns what a report shows of the lists of one kind.
func Worst(kind *Kind, lists []*List) (entries []*Entry) {
	// Places are given out in turns: to each rule's worst, then to its second worst, and after the examples to each
	// list's next.
	turn := map[*Entry]int{}
	for _, l := range lists {
		ofRule := map[*match.Rule]int{}
		for rank, e := range l.entries() {
			turn[e] = ofRule[e.Rule]
			if turn[e] >= kind.ExamplesOfRule {
				turn[e] = kind.ExamplesOfRule + rank
			}
			ofRule[e.Rule]++
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, worstFirst)
	if kind.ExamplesOfRule == 0 {
		return entries[:min(len(entries), kind.Listed)]
	}
	slices.SortStableFunc(entries, func(a, b *Entry) int { return turn[a] - turn[b] })
	entries = entries[:min(len(entries), kind.Listed)]

	// The examples are shown first, then the worst of the others, and last what needs nobody's attention.
	place := func(e *Entry) int {
		if e.Outcome.Resolves() {
			return kind.ExamplesOfRule + 1
		}
		return min(turn[e], kind.ExamplesOfRule)
	}
	slices.SortStableFunc(entries, func(a, b *Entry) int { return cmp.Or(place(a)-place(b), worstFirst(a, b)) })
	return entries
}
