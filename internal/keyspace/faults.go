package keyspace

import (
	"maps"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
)

// examplesOfRule is how many findings of each rule come before the worst of all, so that one rule's hide no other's.
const examplesOfRule = 3

// faults holds findings of missing and long TTLs.
type faults struct {
	found, resolved int64
	listed          map[v1alpha1.FindingKind]*listing
}

// listing holds the worst findings of one kind, in all and by rule.
type listing struct {
	all    *tally.Top[*entry]
	byRule map[int]*tally.Top[*entry]
}

func newFaults() *faults {
	f := &faults{listed: map[v1alpha1.FindingKind]*listing{}}
	for _, kind := range []v1alpha1.FindingKind{v1alpha1.KindMissingTTL, v1alpha1.KindLongTTL} {
		f.listed[kind] = &listing{tally.NewTop[*entry](listedOthers), map[int]*tally.Top[*entry]{}}
	}
	return f
}

func (f *faults) offer(kind v1alpha1.FindingKind, key *rule.Key, score tally.Score, build func() *entry) {
	l, id := f.listed[kind], tally.IDOf(key.Name)
	if l.byRule[key.Rule.Index] == nil {
		l.byRule[key.Rule.Index] = tally.NewTop[*entry](examplesOfRule)
	}
	l.all.Offer(id, score, build)
	l.byRule[key.Rule.Index].Offer(id, score, build)
}

// entriesOf returns the listed findings about a key.
func (f *faults) entriesOf(kind v1alpha1.FindingKind, key *rule.Key) (entries []*entry) {
	l := f.listed[kind]
	for _, top := range []*tally.Top[*entry]{l.all, l.byRule[key.Rule.Index]} {
		if top == nil {
			continue
		}
		if e, listed := top.Get(tally.IDOf(key.Name)); listed {
			entries = append(entries, e)
		}
	}
	return entries
}

// list returns each rule's worst findings in turn, and then the worst of the others.
func (f *faults) list(kind v1alpha1.FindingKind) (entries []*entry) {
	l, taken := f.listed[kind], map[tally.ID]bool{}
	for rank := range examplesOfRule {
		for _, index := range slices.Sorted(maps.Keys(l.byRule)) {
			if examples := l.byRule[index].Items(); rank < len(examples) {
				entries, taken[examples[rank].id] = append(entries, examples[rank]), true
			}
		}
	}
	return append(entries, slices.DeleteFunc(l.all.Items(), func(e *entry) bool { return taken[e.id] })...)
}
