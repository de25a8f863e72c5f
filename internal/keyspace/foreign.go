package keyspace

import (
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
)

// ForeignPrefix is a prefix of another guard.
type ForeignPrefix struct {
	// Guard is how findings name that guard.
	Guard  string
	Prefix string
}

// ForeignPrefixes returns the prefixes that a guard governs, its mall's included, for another guard's scan.
func ForeignPrefixes(guard string, spec v1alpha1.CacheGuardSpec) (prefixes []ForeignPrefix) {
	for _, r := range rule.NewBook(spec).All {
		if r.Declared {
			prefixes = append(prefixes, ForeignPrefix{Guard: guard, Prefix: r.Prefix})
		}
	}
	return prefixes
}

// otherGuard returns how a message names another guard that governs a key, or "" if none does.
func (s *scan) otherGuard(name string) string {
	for _, foreign := range s.Foreign {
		if strings.HasPrefix(name, foreign.Prefix) {
			return "the guard " + keyname.Shorten(keyname.Show(foreign.Guard, false))
		}
	}
	return ""
}
