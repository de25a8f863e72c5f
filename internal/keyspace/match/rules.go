// Package match is the only code that decides which rule governs a key. It does no I/O.
package match

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// Rules holds the rules of one guard.
type Rules struct {
	// All starts with the rule for keys under no prefix.
	All []*Rule
	// The declared rules in the order of their prefixes, and for each the rule of its longest proper prefix.
	sorted []*Rule
	parent []*Rule
}

// NewRules returns the rules for the prefixes that a spec lists, and for those that it implies. A listed rule with
// the same prefix replaces an implied one. So does a shorter one that ignores the keys, which the scan's ACL user
// may be unable to read.
func NewRules(listed []v1alpha1.Prefix, implied ...v1alpha1.Prefix) *Rules {
	rs := &Rules{All: []*Rule{{Limits: v1alpha1.DefaultBigKey()}}}
	rs.add(listed, false)
	rs.add(slices.DeleteFunc(slices.Clone(implied), func(prefix v1alpha1.Prefix) bool {
		governing := rs.Match(prefix.Prefix)
		return governing.Prefix == prefix.Prefix || governing.Ignore
	}), true)
	return rs
}

func (rs *Rules) add(prefixes []v1alpha1.Prefix, implied bool) {
	for _, prefix := range prefixes {
		rs.All = append(rs.All, &Rule{
			Index: len(rs.All), Prefix: prefix.Prefix, Declared: true, Implied: implied, Ignore: prefix.Ignore,
			AllowLiveState: prefix.AllowLiveState, Limits: ptr.Deref(prefix.BigKey, v1alpha1.DefaultBigKey()), TTL: prefix.TTL,
		})
	}
	rs.sorted = slices.SortedFunc(slices.Values(rs.All[1:]), func(x, y *Rule) int { return strings.Compare(x.Prefix, y.Prefix) })
	rs.parent = make([]*Rule, len(rs.All))
	previous := rs.Default()
	for _, r := range rs.sorted {
		rs.parent[r.Index], previous = rs.longestPrefix(previous, r.Prefix), r
	}
}

// Default returns the rule for keys under no prefix.
func (rs *Rules) Default() *Rule { return rs.All[0] }

// Match returns the rule with the longest prefix of a name.
func (rs *Rules) Match(name string) *Rule {
	// Every prefix of the name is also a prefix of the last rule that sorts at or before it.
	i, found := slices.BinarySearchFunc(rs.sorted, name, func(r *Rule, name string) int { return strings.Compare(r.Prefix, name) })
	switch {
	case found:
		return rs.sorted[i]
	case i == 0:
		return rs.Default()
	}
	return rs.longestPrefix(rs.sorted[i-1], name)
}

// longestPrefix returns r, or the nearest of its parents, whose prefix the name has.
func (rs *Rules) longestPrefix(r *Rule, name string) *Rule {
	for !strings.HasPrefix(name, r.Prefix) {
		r = rs.parent[r.Index]
	}
	return r
}
