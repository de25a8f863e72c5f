// Package rule finds the rule that governs a key, and judges what was measured of the key. It does no I/O.
package rule

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// Rule is a prefix's policy, with the default limits filled in.
type Rule struct {
	// Index is the rule's place in its Book's All.
	Index  int
	Prefix string
	// Declared is false for the one rule that governs the keys under no prefix.
	Declared bool
	// Implied is true if the spec declares the rule by having a mall, and not among its prefixes.
	Implied bool
	Ignore  bool
	// AllowLiveState lets actions change queues and locks.
	AllowLiveState bool
	Limits         v1alpha1.BigKey
	// TTL is nil if TTLs are not checked.
	TTL *v1alpha1.TTL
}

// Unlinks reports whether big keys may be unlinked.
func (r *Rule) Unlinks() bool { return r.Prefix != "" && r.Limits.Action == v1alpha1.ActionUnlink }

// Repairs reports whether TTLs may be repaired.
func (r *Rule) Repairs() bool {
	return r.Prefix != "" && r.TTL != nil && r.TTL.Action == v1alpha1.ActionRepair && r.TTL.Base > 0
}

// ChangesKeys reports whether any action may change the rule's keys.
func (r *Rule) ChangesKeys() bool { return r.Unlinks() || r.Repairs() }

// SparesLiveState reports whether the rule changes keys, other than queues and locks.
func (r *Rule) SparesLiveState() bool { return r.ChangesKeys() && !r.AllowLiveState }

// LengthLimit returns the greatest length allowed for a key of a type, or 0 if there is no limit.
func (r *Rule) LengthLimit(keyType string) int64 {
	switch keyType {
	case String:
		return int64(r.Limits.MaxStringSize)
	case Hash:
		return int64(cmp.Or(r.Limits.MaxHashFields, r.Limits.MaxElements))
	case List, Set, SortedSet, Stream, Array:
		return int64(r.Limits.MaxElements)
	}
	return 0
}

// Floor returns the true memory below which a key cannot break a limit on its length.
func (r *Rule) Floor(listsMayBeCompressed bool) int64 {
	// At their densest, a string takes a byte for each, a hash 4 for each field, and other collections 2
	// for each element, of which half is relied on. A compressed list packs up to 32 elements in a byte.
	elements := r.LengthLimit(List)
	if listsMayBeCompressed && elements > 0 {
		elements = elements/32 + 1
	}
	floor := int64(math.MaxInt64)
	for _, bytes := range []int64{r.LengthLimit(String), 4 * r.LengthLimit(Hash), elements} {
		if bytes > 0 {
			floor = min(floor, bytes)
		}
	}
	return floor
}

// Book holds the rules of one spec.
type Book struct {
	// All starts with the rule for keys under no prefix.
	All []*Rule
	// The declared rules in the order of their prefixes, and for each the rule of its longest proper prefix.
	sorted []*Rule
	parent []*Rule
}

// NewBook returns the rules for a spec's prefixes, and for its mall's keys if it has one.
func NewBook(spec v1alpha1.CacheGuardSpec) *Book {
	b := &Book{All: []*Rule{{Limits: v1alpha1.DefaultBigKey()}}}
	var declared []*Rule
	for _, prefix := range spec.Prefixes {
		r := &Rule{Prefix: prefix.Prefix, Declared: true, Ignore: prefix.Ignore, AllowLiveState: prefix.AllowLiveState, Limits: v1alpha1.DefaultBigKey(), TTL: prefix.TTL}
		if prefix.BigKey != nil {
			r.Limits = *prefix.BigKey
		}
		declared = append(declared, r)
	}
	b.add(declared)
	if spec.Mall != nil {
		b.add(mallRules(b))
	}
	return b
}

func (b *Book) add(rules []*Rule) {
	for _, r := range rules {
		r.Index = len(b.All)
		b.All = append(b.All, r)
	}
	b.sorted = slices.SortedFunc(slices.Values(b.All[1:]), func(x, y *Rule) int { return strings.Compare(x.Prefix, y.Prefix) })
	b.parent = make([]*Rule, len(b.All))
	previous := b.Default()
	for _, r := range b.sorted {
		b.parent[r.Index], previous = b.climb(previous, r.Prefix), r
	}
}

// Default returns the rule for keys under no prefix.
func (b *Book) Default() *Rule { return b.All[0] }

// Match returns the rule with the longest prefix of a name.
func (b *Book) Match(name string) *Rule {
	// Every prefix of the name is also a prefix of the last rule that sorts at or before it.
	i, found := slices.BinarySearchFunc(b.sorted, name, func(r *Rule, name string) int { return strings.Compare(r.Prefix, name) })
	switch {
	case found:
		return b.sorted[i]
	case i == 0:
		return b.Default()
	}
	return b.climb(b.sorted[i-1], name)
}

func (b *Book) climb(r *Rule, name string) *Rule {
	for !strings.HasPrefix(name, r.Prefix) {
		r = b.parent[r.Index]
	}
	return r
}
