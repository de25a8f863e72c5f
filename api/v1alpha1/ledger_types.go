package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ledger records the last hour's changes, which count against maxUnlinksPerHour and maxRepairsPerHour.
type Ledger struct {
	// The changes, oldest first, in at most one entry for each five minutes.
	// +listType=atomic
	// +optional
	Entries []LedgerEntry `json:"entries,omitempty"`
}

// LedgerEntry counts changes that were made, or were about to be.
type LedgerEntry struct {
	// When the last of them was made. They count for an hour from then.
	Time metav1.Time `json:"time"`
	// How many keys were unlinked.
	// +optional
	Unlinks int64 `json:"unlinks,omitempty"`
	// How many TTLs were repaired.
	// +optional
	Repairs int64 `json:"repairs,omitempty"`
}

const ledgerStep = 5 * time.Minute

// Spent returns the changes that still count at the given time.
func (l Ledger) Spent(now time.Time) (unlinks, repairs int64) {
	for _, entry := range l.current(now) {
		unlinks, repairs = unlinks+entry.Unlinks, repairs+entry.Repairs
	}
	return unlinks, repairs
}

// With returns a copy of l with more changes, and without those that no longer count.
func (l Ledger) With(now time.Time, unlinks, repairs int64) Ledger {
	entries := l.current(now)
	if unlinks == 0 && repairs == 0 {
		return Ledger{Entries: entries}
	}
	// Stored times lose their fraction, so they are rounded up: a change never counts for less than an hour.
	added := LedgerEntry{Time: metav1.NewTime(now.Truncate(time.Second).Add(time.Second)), Unlinks: unlinks, Repairs: repairs}
	if n := len(entries) - 1; n >= 0 && !entries[n].Time.Time.Before(added.Time.Truncate(ledgerStep)) {
		added.Unlinks, added.Repairs = unlinks+entries[n].Unlinks, repairs+entries[n].Repairs
		if entries[n].Time.After(added.Time.Time) {
			added.Time = entries[n].Time
		}
		entries = entries[:n]
	}
	return Ledger{Entries: append(entries, added)}
}

func (l Ledger) current(now time.Time) []LedgerEntry {
	var entries []LedgerEntry
	for _, entry := range l.Entries {
		if now.Sub(entry.Time.Time) < time.Hour {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Left returns the changes that the hourly budgets still allow. A budget that is not set allows none.
func (l Ledger) Left(scan Scan, now time.Time) (unlinks, repairs int64) {
	left := func(limit *int32, spent int64) int64 {
		if limit == nil {
			return 0
		}
		return max(int64(*limit)-spent, 0)
	}
	unlinks, repairs = l.Spent(now)
	return left(scan.MaxUnlinksPerHour, unlinks), left(scan.MaxRepairsPerHour, repairs)
}
