package keyspace

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
)

// How many findings of one kind a result lists.
const (
	listedBigKeys = 400
	listedOthers  = 100
)

// entry is a finding about a key, whose prefix is known only when the walk has ended.
type entry struct {
	v1alpha1.Finding
	id   tally.ID
	rule *rule.Rule
	stem string
}

func (s *scan) newEntry(kind v1alpha1.FindingKind, node *server.Node, key *rule.Key, message string) *entry {
	var client string
	switch library := key.Library; {
	case library == nil:
	case library.Doubt != nil:
		message += fmt.Sprintf("; %s may have written it, and %v", cmp.Or(library.Client, "a lock's holder"), library.Doubt)
	default:
		client, message = library.Client, message+"; "+library.Describe(key.Elements())
	}
	return &entry{
		Finding: v1alpha1.Finding{
			Kind: kind, Key: s.showKey(key.Name), Client: client, Bytes: key.Bytes, Elements: key.Elements(), Node: node.Address,
			Type: keyname.Shorten(keyname.Show(key.Type, false)), Outcome: v1alpha1.OutcomeReported, Message: message,
		},
		id: tally.IDOf(key.Name), rule: key.Rule, stem: tally.Stem(key.Name),
	}
}

// fate is what became of a key that its rule would change, and why.
type fate struct {
	outcome v1alpha1.Outcome
	why     string
}

func (e *entry) settle(f fate) *entry {
	if e.Outcome = f.outcome; f.why != "" {
		e.Message += "; " + f.why
	}
	return e
}

func (s *scan) findingsOf(entries []*entry) []v1alpha1.Finding {
	findings := make([]v1alpha1.Finding, len(entries))
	for i, e := range entries {
		findings[i] = e.Finding
		findings[i].Prefix = s.show(s.prefixes.Of(e.rule, e.stem))
	}
	return findings
}

// doubts counts the keys that a check could not judge, and keeps the cause for one of them.
type doubts struct {
	keys  int64
	cause error
	rule  *rule.Rule
}

func (d *doubts) note(r *rule.Rule, cause error) {
	if cause == nil {
		return
	}
	// A declared prefix is the better example, since somebody asked for it to be checked.
	if d.keys++; d.rule == nil || r.Declared && !d.rule.Declared {
		d.cause, d.rule = cause, r
	}
}

// describe returns a sentence on the keys whose given property is unknown, or "" if there are none.
func (s *scan) describe(d doubts, property string) string {
	if d.keys == 0 {
		return ""
	}
	return fmt.Sprintf("The %s of %s could not be checked; under %s, %v.", property, count(d.keys, "key"), s.name(d.rule), d.cause)
}

// name returns how a message names a rule.
func (s *scan) name(r *rule.Rule) string {
	if !r.Declared {
		return "no prefix"
	}
	return `"` + keyname.Shorten(s.show(r.Prefix)) + `"`
}

func count(n int64, noun string) string { return english.Plural(int(n), noun, "") }
