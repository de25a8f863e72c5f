package tally

import (
	"cmp"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

const (
	maxDiscovered = 1000
	// A prefix with more children than this is followed by ids, and is counted as one.
	maxChildren = 16
	// Two segments and their separators fit in a stem.
	maxSegment = finding.StemLength/2 - 1
)

// Prefixes sums keys under their declared prefix, or under one that it discovers.
type Prefixes struct {
	rules    *match.Rules
	declared []Profile
	families map[string]*family
	size     int
}

// family is a discovered prefix such as "app:", and those one level below it, such as "app:user:".
type family struct {
	Profile
	children map[string]*Profile // nil once they were too many
}

// NewPrefixes returns an empty tally for the rules' prefixes.
func NewPrefixes(rules *match.Rules) *Prefixes {
	p := &Prefixes{rules: rules, families: map[string]*family{}}
	for _, r := range rules.All {
		p.declared = append(p.declared, Profile{Prefix: r.Prefix, Discovered: !r.Declared, RuleIndex: r.Index})
	}
	return p
}

// Add counts a key.
func (p *Prefixes) Add(key *facts.Key) { p.find(key.Rule, key.Name, true).add(key) }

// KeysUnder returns how many keys were counted under a declared rule.
func (p *Prefixes) KeysUnder(r *match.Rule) int64 { return p.declared[r.Index].Keys }

// Of returns the prefix that a key is counted under, given its rule and the finding.Stem of its name.
func (p *Prefixes) Of(r *match.Rule, stem string) string { return p.find(r, stem, false).Prefix }

func (p *Prefixes) find(r *match.Rule, name string, create bool) *Profile {
	if r.Declared {
		return &p.declared[r.Index]
	}
	first := segment(name)
	f := p.families[name[:first]]
	if f == nil {
		if first == 0 || !create || p.size >= maxDiscovered {
			return &p.declared[r.Index]
		}
		f = &family{Profile{Prefix: strings.Clone(name[:first]), Discovered: true}, map[string]*Profile{}}
		p.families[f.Prefix] = f
		p.size++
	}
	if f.children == nil {
		return &f.Profile
	}
	second := segment(name[first:])
	if second == 0 || name[first+second-1] != name[first-1] {
		return &f.Profile
	}
	child := f.children[name[:first+second]]
	switch {
	case child != nil:
		return child
	case !create:
	case len(f.children) < maxChildren && p.size < maxDiscovered:
		child = &Profile{Prefix: strings.Clone(name[:first+second]), Discovered: true}
		f.children[child.Prefix] = child
		p.size++
		return child
	default:
		for _, child := range f.children {
			f.absorb(child)
		}
		p.size, f.children = p.size-len(f.children), nil
	}
	return &f.Profile
}

// DropLone folds away each discovered prefix that holds one key and ends in no colon. Random tokens hold
// the other separators, so it may be the start of a secret, cut too short for masking to recognise.
func (p *Prefixes) DropLone() {
	lone := func(profile *Profile) bool { return profile.Keys == 1 && !strings.HasSuffix(profile.Prefix, ":") }
	for _, f := range p.families {
		for _, child := range f.children {
			if lone(child) {
				f.absorb(child)
				delete(f.children, child.Prefix)
			}
		}
		if len(f.children) == 0 && lone(&f.Profile) {
			p.declared[p.rules.Default().Index].absorb(&f.Profile)
			delete(p.families, f.Prefix)
		}
	}
}

// segment returns the length of the word that starts a name, with its separator, or 0 if the name starts
// with what looks like an id. A colon is preferred to other separators.
func segment(name string) int {
	other, digits := 0, 0
	for i := 0; i < min(len(name), maxSegment+1); i++ {
		switch c := name[i]; {
		case c == ':':
			return i + 1
		case '0' <= c && c <= '9':
			digits++
			if i == 0 || digits > 2 {
				return other
			}
		case other == 0 && i > 0 && (c == '|' || c == '/' || c == '.' || c == '_' || c == '-'):
			other = i + 1
		}
	}
	return other
}

// Profiles returns the spec's own prefixes and any others that hold keys, by memory.
func (p *Prefixes) Profiles() []Profile {
	var profiles []Profile
	keep := func(profile *Profile, evenIfEmpty bool) {
		if profile.Keys > 0 || evenIfEmpty {
			profiles = append(profiles, profile.finished())
		}
	}
	for _, r := range p.rules.All {
		keep(&p.declared[r.Index], r.Declared && !r.Implied)
	}
	for _, f := range p.families {
		keep(&f.Profile, false)
		for _, child := range f.children {
			keep(child, false)
		}
	}
	slices.SortFunc(profiles, func(a, b Profile) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Keys, a.Keys), strings.Compare(a.Prefix, b.Prefix))
	})
	return profiles
}
