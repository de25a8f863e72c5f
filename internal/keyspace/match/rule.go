package match

import (
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// Rule is a prefix's policy, with the default limits filled in.
type Rule struct {
	// Index is the rule's place in Rules.All.
	Index  int
	Prefix string
	// Declared is false for the one rule that governs the keys under no prefix.
	Declared bool
	// Implied is true if the spec calls for the rule without listing it among its prefixes.
	Implied bool
	Ignore  bool
	// AllowLiveState lets actions change queues and locks.
	AllowLiveState bool
	Limits         v1alpha1.BigKey
	// TTL is nil if TTLs are not checked.
	TTL *v1alpha1.TTL
}

// ChangesBigKeys reports whether the action in Limits may be taken. None may under an empty prefix.
func (r *Rule) ChangesBigKeys() bool { return r.Prefix != "" && changes(r.Limits.Action) }

// ChangesTTLs reports whether the action in TTL may be taken.
func (r *Rule) ChangesTTLs() bool {
	return r.Prefix != "" && r.TTL != nil && changes(r.TTL.Action) && r.TTL.Base > 0
}

// Allows reports whether the rule names an action, and may take it.
func (r *Rule) Allows(action v1alpha1.Action) bool {
	return r.ChangesBigKeys() && r.Limits.Action == action || r.ChangesTTLs() && r.TTL.Action == action
}

// ChangesKeys reports whether any action may change the rule's keys.
func (r *Rule) ChangesKeys() bool {
	return slices.ContainsFunc(v1alpha1.ChangingActions, func(terms v1alpha1.ActionTerms) bool { return r.Allows(terms.Action) })
}

// SparesLiveState reports whether the rule changes keys, other than queues and locks.
func (r *Rule) SparesLiveState() bool { return r.ChangesKeys() && !r.AllowLiveState }

func changes(action v1alpha1.Action) bool { return action != "" && action != v1alpha1.ActionReport }
