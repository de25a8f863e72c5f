package rule

import "cacheguard.dev/cacheguard/api/v1alpha1"

// mallPrefixes are the mall's own keys that outgrow the default limits by design. As rules of their own they
// are also out of reach of a shorter prefix's Unlink or Repair, which would cost the mall a rebuild or its jobs.
var mallPrefixes = []struct {
	prefix string
	limits v1alpha1.BigKey
}{
	// The Bloom filter and the copies that a rebuild makes grow with the catalogue, so they have no limit.
	{"bf:product_id", v1alpha1.BigKey{}},
	// A full HyperLogLog takes 12 KiB.
	{"visitors:{day}:", v1alpha1.BigKey{MaxStringSize: 16 << 10}},
	// The delay queue counts each job's attempts in one hash.
	{"queue:delay:{unpaid}", v1alpha1.BigKey{MaxElements: 5000}},
}

// mallRules returns the rules that a mall adds to a book. A declared rule with the same prefix wins, and so
// does a shorter one that ignores the keys, which the scan's ACL user may be unable to read.
func mallRules(declared *Book) (rules []*Rule) {
	for _, own := range mallPrefixes {
		if governing := declared.Match(own.prefix); governing.Prefix != own.prefix && !governing.Ignore {
			rules = append(rules, &Rule{Prefix: own.prefix, Declared: true, Implied: true, Limits: own.limits})
		}
	}
	return rules
}
