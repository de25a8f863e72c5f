package keyspace

import (
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
)

// ForeignPrefix is a prefix of another guard. That guard governs a key unless its longest prefix of the key ignores it.
type ForeignPrefix struct {
	// Guard is how findings name that guard, and tells it from the others.
	Guard  string
	Prefix string
	Ignore bool
	// OtherNamespace keeps that guard's name out of the report, whose readers may have no right to know it.
	OtherNamespace bool
}

// ForeignPrefixes returns a guard's prefixes, for another guard's scan. It always governs its mall's keys:
// that its own scans ignore them makes them no safer to change.
func ForeignPrefixes(guard string, spec v1alpha1.CacheGuardSpec) (prefixes []ForeignPrefix) {
	for _, declared := range spec.Prefixes {
		prefixes = append(prefixes, ForeignPrefix{Guard: guard, Prefix: declared.Prefix, Ignore: declared.Ignore})
	}
	for _, r := range rule.NewBook(v1alpha1.CacheGuardSpec{Mall: spec.Mall}).All {
		if r.Implied {
			prefixes = append(prefixes, ForeignPrefix{Guard: guard, Prefix: r.Prefix})
		}
	}
	return prefixes
}

// NewlyForeign reports whether other guards now govern a key that a scan of the spec, begun with the prefixes
// before, may change.
func NewlyForeign(spec v1alpha1.CacheGuardSpec, before, now []ForeignPrefix) bool {
	if slices.Equal(before, now) {
		return false
	}
	// Every guard treats a key as it would the longest of all these prefixes that the key has, so they are
	// the only names to try.
	rules := rule.NewBook(spec)
	return slices.ContainsFunc(slices.Concat(ForeignPrefixes("", spec), before, now), func(tried ForeignPrefix) bool {
		return rules.Match(tried.Prefix).ChangesKeys() && governing(before, tried.Prefix) == nil && governing(now, tried.Prefix) != nil
	})
}

// governing returns a prefix by which another guard governs a key, or nil.
func governing(foreign []ForeignPrefix, name string) *ForeignPrefix {
	for i := range foreign {
		wide := &foreign[i]
		overrides := func(narrow ForeignPrefix) bool {
			return narrow.Ignore && len(narrow.Prefix) > len(wide.Prefix) && narrow.Guard == wide.Guard && strings.HasPrefix(name, narrow.Prefix)
		}
		if !wide.Ignore && strings.HasPrefix(name, wide.Prefix) && !slices.ContainsFunc(foreign, overrides) {
			return wide
		}
	}
	return nil
}

// otherGuard returns how a message names another guard that governs a key, or "" if none does.
func (s *scan) otherGuard(name string) string {
	switch foreign := governing(s.Foreign, name); {
	case foreign == nil:
		return ""
	case foreign.OtherNamespace:
		return "a guard in another namespace"
	default:
		return "the guard " + keyname.Shorten(keyname.Show(foreign.Guard, false))
	}
}
