package finding

import (
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

// Proposal is one check's request for one action. The findings that point to it name the keys. Its counts are
// final once the check has judged every key.
type Proposal struct {
	Action v1alpha1.Action
	Limits []*Limit
	Groups []*Group
	// SecondPass is set if the keys are too many to keep, so that they have to be read again. The findings of the first
	// pass then only count them, and those of the second replace those.
	SecondPass *SecondPass
}

// SecondPass says how to find a proposal's keys again. Its functions may be called from several goroutines.
type SecondPass struct {
	// Needs is what Wants has to know. The keys that it wants are then measured for the protections too.
	Needs func(*match.Rule) facts.Needs
	Wants func(*facts.Key) bool
	Judge func(keys []facts.Key, found []Finding) []Finding
}

// Limit is a number in a rule that somebody may have mistyped, with what the typo guard needs to know of it.
type Limit struct {
	Rule *match.Rule
	// ID names it in the ledger. It changes with the number, so a corrected limit starts afresh.
	ID string
	// MaxPercent is the share of the rule's keys that may break it in an hour.
	MaxPercent int32
	// Judged is how many of the rule's keys were held against it. UnseenOffenders of them break it, and were left out by
	// a partial scan.
	Judged, UnseenOffenders int64
	// For messages: what offenders are, such as "above 1h"; the limit's field; and MaxPercent's.
	OffendersAre, Field, PercentField string
}

// Group is keys that are wrong only together, as those of an expiry cliff are.
type Group struct {
	Rule *match.Rule
	Keys int64
	// Cured reports whether enough of them have been changed.
	Cured func() bool
}
