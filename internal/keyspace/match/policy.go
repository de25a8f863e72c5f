package match

import (
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

// Policy is all that a scan knows of a guard's spec.
type Policy struct {
	Rules *Rules
	Scan  v1alpha1.Scan
	// HotKeys is nil if hot keys are not looked for.
	HotKeys *v1alpha1.HotKeys
}

// ShowKey returns a key's name, escaped, and masked if the policy says so.
func (p *Policy) ShowKey(name string) string { return keyname.Key(name, p.masks()) }

// ShowPrefix is ShowKey for a prefix.
func (p *Policy) ShowPrefix(prefix string) string { return keyname.Show(prefix, p.masks()) }

// RuleName returns how a message names a rule.
func (p *Policy) RuleName(r *Rule) string {
	if !r.Declared {
		return "no prefix"
	}
	return `"` + keyname.Shorten(p.ShowPrefix(r.Prefix)) + `"`
}

func (p *Policy) masks() bool { return p.Scan.KeyNames != v1alpha1.KeyNamesFull }
