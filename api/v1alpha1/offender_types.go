package v1alpha1

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The bounds of a ledger's Offenders, which must fit in a status.
const (
	maxOffenderEntries = 50
	// MaxOffenderNames is how many keys a ledger recognises. Any other counts again each time that it is changed.
	MaxOffenderNames = 128
)

// OffenderEntry counts the distinct keys that one rule unlinked or cut, or was about to.
type OffenderEntry struct {
	// A checksum of the rule's prefix and limits, so that a corrected limit starts afresh.
	Rule string `json:"rule"`
	// When the last of them was changed. They count for an hour from then.
	Time metav1.Time `json:"time"`
	// How many keys there were.
	Keys int64 `json:"keys"`
	// Checksums of some of their names, so that a key which offends again counts once.
	// +listType=atomic
	// +optional
	Names []int32 `json:"names,omitempty"`
}

// OffendersOf returns the sum of a rule's entries that count at the given time.
func (l Ledger) OffendersOf(rule string, now time.Time) OffenderEntry {
	sum := OffenderEntry{Rule: rule}
	for _, entry := range l.At(now).Offenders {
		if entry.Rule == rule {
			sum = sum.plus(entry)
		}
	}
	return sum
}

// WithOffenders returns a copy of l with more offenders, dated now, and without what no longer counts.
func (l Ledger) WithOffenders(now time.Time, added OffenderEntry) Ledger {
	l = l.At(now)
	if added.Keys == 0 {
		return l
	}
	room := MaxOffenderNames
	for _, entry := range l.Offenders {
		room -= len(entry.Names)
	}
	added.Time, added.Names = ledgerTime(now), added.Names[:min(len(added.Names), max(room, 0))]
	l.Offenders = append(l.Offenders, added)
	// Merged keys count for longer, so the steps grow only as far as the room demands.
	for _, step := range []time.Duration{ledgerStep, 15 * time.Minute, 30 * time.Minute, time.Hour} {
		l.Offenders = mergeOffenders(l.Offenders, step)
		if len(l.Offenders) <= maxOffenderEntries {
			return l
		}
	}
	smallest := slices.MinFunc(l.Offenders, func(a, b OffenderEntry) int { return cmp.Compare(a.Keys, b.Keys) })
	i := slices.IndexFunc(l.Offenders, func(entry OffenderEntry) bool { return entry.Keys == smallest.Keys })
	l.Offenders = slices.Delete(l.Offenders, i, i+1)
	return l
}

// mergeOffenders leaves each rule one entry for each step of the clock.
func mergeOffenders(entries []OffenderEntry, step time.Duration) (merged []OffenderEntry) {
	for _, entry := range entries {
		same := func(old OffenderEntry) bool { return old.Rule == entry.Rule && sameStep(old.Time, entry.Time, step) }
		if i := slices.IndexFunc(merged, same); i >= 0 {
			entry = merged[i].plus(entry)
			merged = slices.Delete(merged, i, i+1)
		}
		merged = append(merged, entry)
	}
	return merged
}

func (e OffenderEntry) plus(later OffenderEntry) OffenderEntry {
	return OffenderEntry{Rule: e.Rule, Time: later.Time, Keys: e.Keys + later.Keys, Names: slices.Concat(e.Names, later.Names)}
}
