// Package finding holds what checks hand down to the executor and the report: findings, the changes that would cure
// them, and bounded lists of the worst.
package finding

import (
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/expiry"
)

// Kind describes one kind of finding. Each is declared beside the check that makes it.
type Kind struct {
	Name v1alpha1.FindingKind
	// Check names the check that fails while such a finding remains.
	Check string
	// Title heads these findings in a report, and Cure says what to do about them.
	Title, Cure string
	// Rank orders the kinds in a report, the most urgent first.
	Rank int
	// Listed is how many findings a report lists.
	Listed int
	// ExamplesOfRule is set if the findings are many and alike, so that a report gives examples and not only the worst:
	// this many of each rule's first, and then as many that are only reported as are proposed for a change.
	ExamplesOfRule int
	// Priority, if set, tells the findings that are listed before any others, however severe.
	Priority func(Outcome) bool
	// HasNoLimit is true if no mistyped number in a rule can cause it. Any other kind is acted on only with a Limit.
	HasNoLimit bool
}

// InPartialScans reports whether partial scans look for this kind. A baseline counts only big keys.
func (k *Kind) InPartialScans() bool { return k.Name == v1alpha1.KindBigKey }

// Finding is one thing that is wrong with a key.
type Finding struct {
	Kind *Kind
	// Key belongs to its batch, so whoever keeps the finding copies it.
	Key      *facts.Key
	Severity [2]int64
	// Describe says what was measured, against which limit. It is called only for the few findings that are shown.
	Describe func(*facts.Key) string

	// Proposal is the change that would cure it, or nil if it is only reported.
	Proposal *Proposal
	// Limit is set if a mistyped limit could be its cause. Obvious is true if the key would offend anybody all the same.
	Limit   *Limit
	Obvious bool
	// Group is set if the key has no fault of its own, and is changed only for the group's sake.
	Group *Group
	// Calendar says when the other keys under its rule expire, for an action that picks a TTL.
	Calendar *expiry.Calendar
}

// SizeOf returns the severity of a finding that matters more the larger its key is. Allocators round memory up and
// servers can refuse to tell it, so length breaks ties.
func SizeOf(key *facts.Key) [2]int64 { return [2]int64{key.Bytes, key.Length} }

// Outcome is what became of a finding, and why. The zero value means that this is not decided yet.
type Outcome struct {
	Result v1alpha1.Outcome
	Why    string
	// Attempted is true if a change was sent, or in a dry run would have been. Resolved is true if the finding no longer holds.
	Attempted, Resolved bool
}

// Reported returns the outcome of a finding that was left for now.
func Reported(why string) Outcome { return Outcome{Result: v1alpha1.OutcomeReported, Why: why} }

// Spared returns the outcome of a finding whose key must not be changed.
func Spared(why string) Outcome { return Outcome{Result: v1alpha1.OutcomeSpared, Why: why} }
