package match

import (
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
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

// NewlyForeign reports whether other guards now govern a key that a scan, begun with the prefixes before, may change.
func (rs *Rules) NewlyForeign(before, now []ForeignPrefix) bool {
	if slices.Equal(before, now) {
		return false
	}
	taken := func(name string) bool {
		return rs.Match(name).ChangesKeys() && governing(before, name) == nil && governing(now, name) != nil
	}
	// Every guard treats a key as it would the longest of all these prefixes that the key has, so they are
	// the only names to try.
	return slices.ContainsFunc(rs.All, func(own *Rule) bool { return taken(own.Prefix) }) ||
		slices.ContainsFunc(slices.Concat(before, now), func(other ForeignPrefix) bool { return taken(other.Prefix) })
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

// OtherGuard returns how a message names another guard that governs a key, or "" if none does.
func OtherGuard(prefixes []ForeignPrefix, name string) string {
	switch foreign := governing(prefixes, name); {
	case foreign == nil:
		return ""
	case foreign.OtherNamespace:
		return "a guard in another namespace"
	default:
		return "the guard " + keyname.Shorten(keyname.Show(foreign.Guard, false))
	}
}
