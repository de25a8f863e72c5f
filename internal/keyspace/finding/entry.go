package finding

import (
	"cmp"
	"fmt"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/top"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

// StemLength is how much of a name decides which discovered prefix it is counted under.
const StemLength = 82

// Stem returns the start of a name, without keeping the rest in memory.
func Stem(name string) string { return strings.Clone(name[:min(len(name), StemLength)]) }

// Entry is a finding as a report lists it, but for its prefix, which is known only when every key has been counted.
type Entry struct {
	v1alpha1.Finding
	// Rule is nil for a finding about a server. Stems are those of its key, or of a sample of its group's keys.
	Rule  *match.Rule
	Stems []string
	Group *Group

	id    facts.ID
	score top.Score
	limit *Limit
}

// NewEntry describes a finding, which has no outcome yet.
func NewEntry(policy *match.Policy, f *Finding) *Entry {
	key := f.Key
	e := &Entry{
		Rule: key.Rule, Stems: []string{Stem(key.Name)},
		Kind: f.Kind.Name, Key: policy.ShowKey(key.Name), Type: keyname.Shorten(keyname.Show(key.Type, false)),
		Bytes: key.Bytes, Elements: key.Elements(), Node: key.Database.Address, Message: f.Describe(key),
	}
	switch library := key.Library; {
	case library == nil:
	case library.Unconfirmed != nil:
		e.Message += fmt.Sprintf("; %s may have written it, and %v", cmp.Or(library.Client, "a lock's holder"), library.Unconfirmed)
	default:
		e.Client = library.Client
		e.Message += "; " + library.Describe(key.Elements())
	}
	if f.Kind.Name == v1alpha1.KindHotKey {
		e.Source = key.Database.Traffic.Source
	}
	return e
}

// SetOutcome says what became of the finding.
func (e *Entry) SetOutcome(outcome Outcome) {
	e.Outcome = outcome.Result
	if outcome.Why != "" {
		e.Message += "; " + outcome.Why
	}
}
