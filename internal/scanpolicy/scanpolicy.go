// Package scanpolicy turns a guard's spec into the rules that its scans follow, for the operator and the CLI alike.
// It is the one place outside the mall that knows the mall's keys.
package scanpolicy

import (
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

// mallPrefixes are the mall's own keys that outgrow the default limits by design. As rules of their own they
// are also out of reach of a shorter prefix's Unlink or Repair, which would cost the mall a rebuild or its jobs.
var mallPrefixes = []v1alpha1.Prefix{
	// The Bloom filter and the copies that a rebuild makes grow with the catalogue, so they have no limit.
	{Prefix: "bf:product_id", BigKey: &v1alpha1.BigKey{}},
	// A full HyperLogLog takes 12 KiB.
	{Prefix: "visitors:{day}:", BigKey: &v1alpha1.BigKey{MaxStringSize: 16 << 10}},
	// The delay queue counts each job's attempts in one hash.
	{Prefix: "queue:delay:{unpaid}", BigKey: &v1alpha1.BigKey{MaxElements: 5000}},
}

// Of returns the policy of a spec that has its defaults filled in.
func Of(spec v1alpha1.CacheGuardSpec) *match.Policy {
	return &match.Policy{Rules: match.NewRules(spec.Prefixes, impliedPrefixes(spec)...), Scan: spec.Scan, HotKeys: spec.HotKeys}
}

// ForeignPrefixes returns a guard's prefixes, for another guard's scan. It always governs its mall's keys:
// that its own scans ignore them makes them no safer to change.
func ForeignPrefixes(guard string, spec v1alpha1.CacheGuardSpec) (prefixes []match.ForeignPrefix) {
	for _, prefix := range slices.Concat(spec.Prefixes, impliedPrefixes(spec)) {
		prefixes = append(prefixes, match.ForeignPrefix{Guard: guard, Prefix: prefix.Prefix, Ignore: prefix.Ignore})
	}
	return prefixes
}

func impliedPrefixes(spec v1alpha1.CacheGuardSpec) []v1alpha1.Prefix {
	if spec.Mall == nil {
		return nil
	}
	return mallPrefixes
}
