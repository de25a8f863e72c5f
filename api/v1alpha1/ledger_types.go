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

	// The keys that each rule has unlinked or cut, oldest first. They count against maxUnlinkPercent and maxCutPercent.
	// +listType=atomic
	// +optional
	Offenders []OffenderEntry `json:"offenders,omitempty"`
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
	for _, entry := range l.At(now).Entries {
		unlinks, repairs = unlinks+entry.Unlinks, repairs+entry.Repairs
	}
	return unlinks, repairs
}

// At returns a copy of l with only what counts at the given time. Whatever a wrong clock dated later is dated
// then, so that it counts for an hour once the copy is stored.
func (l Ledger) At(now time.Time) Ledger {
	var current Ledger
	for _, entry := range l.Entries {
		if now.Sub(entry.Time.Time) < time.Hour {
			entry.Time = notAfter(entry.Time, now)
			current.Entries = append(current.Entries, entry)
		}
	}
	for _, entry := range l.Offenders {
		if now.Sub(entry.Time.Time) < time.Hour {
			entry.Time = notAfter(entry.Time, now)
			current.Offenders = append(current.Offenders, entry)
		}
	}
	return current
}

// With returns a copy of l with more changes, and without those that no longer count.
func (l Ledger) With(now time.Time, unlinks, repairs int64) Ledger {
	l = l.At(now)
	if unlinks == 0 && repairs == 0 {
		return l
	}
	added := LedgerEntry{Time: ledgerTime(now), Unlinks: unlinks, Repairs: repairs}
	if last := len(l.Entries) - 1; last >= 0 && sameStep(l.Entries[last].Time, added.Time, ledgerStep) {
		added.Unlinks, added.Repairs = unlinks+l.Entries[last].Unlinks, repairs+l.Entries[last].Repairs
		l.Entries = l.Entries[:last]
	}
	l.Entries = append(l.Entries, added)
	return l
}

// ledgerTime rounds up, because a stored time loses its fraction and a change must not count for less than an hour.
func ledgerTime(now time.Time) metav1.Time {
	return metav1.NewTime(now.Truncate(time.Second).Add(time.Second))
}

func notAfter(stored metav1.Time, now time.Time) metav1.Time {
	if latest := ledgerTime(now); stored.After(latest.Time) {
		return latest
	}
	return stored
}

func sameStep(a, b metav1.Time, step time.Duration) bool {
	return a.Truncate(step).Equal(b.Truncate(step))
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
