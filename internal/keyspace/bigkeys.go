package keyspace

import (
	"cmp"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
)

// class is the big keys of one type under one rule.
type class struct {
	rule    int
	keyType string
}

// bigKeys is what a scan knows of keys' sizes.
type bigKeys struct {
	found  int64
	left   map[class]int64 // those of them that are still there
	listed *tally.Top[*entry]
	// The keys that could not be judged, and those that are missing from the totals of bytes.
	doubts, unweighed doubts
	// By rule: how many keys were judged, how many could be unlinked, and the largest of those.
	judged, eligible []int64
	candidates       []*tally.Top[candidate]
	// keysizes holds each node's histograms from before the walk, less the keys that were unlinked.
	keysizes map[string]map[string]server.Histogram
}

type candidate struct {
	key  rule.Key
	node *server.Node
}

func (s *scan) newBigKeys() bigKeys {
	rules := len(s.rules.All)
	b := bigKeys{
		left: map[class]int64{}, listed: tally.NewTop[*entry](listedBigKeys), judged: make([]int64, rules), eligible: make([]int64, rules),
		keysizes: map[string]map[string]server.Histogram{},
	}
	for range rules {
		b.candidates = append(b.candidates, tally.NewTop[candidate](int(s.allowance().unlinks)))
	}
	return b
}

// weight orders keys by memory. Allocators round that up and servers can refuse it, so length breaks ties.
func weight(key *rule.Key) tally.Score { return tally.Score{key.Bytes, key.Length} }

// judgeSize reports whether a key is big, and not one that SCAN has repeated.
func (s *scan) judgeSize(node *server.Node, key *rule.Key) bool {
	b, r := &s.big, key.Rule
	b.unweighed.note(r, key.BytesErr)
	if !key.Big() {
		if b.doubts.note(r, key.Doubt()); key.LengthErr == nil {
			b.judged[r.Index]++
		}
		return false
	}
	id := tally.IDOf(key.Name)
	if _, repeated := b.listed.Get(id); repeated {
		return false
	}
	b.found++
	b.judged[r.Index]++
	b.left[class{r.Index, key.Type}]++
	f := fate{outcome: v1alpha1.OutcomeReported}
	if r.Unlinks() {
		var spared bool
		if f, spared = s.spareFromUnlink(node, key, id); !spared {
			b.eligible[r.Index]++
			b.candidates[r.Index].Offer(id, weight(key), func() candidate { return candidate{*key, node} })
		}
	}
	b.listed.Offer(id, weight(key), func() *entry { return s.newEntry(v1alpha1.KindBigKey, node, key, key.Breach()).settle(f) })
	return true
}

var consumed = fate{v1alpha1.OutcomeSpared, "the stream has consumer groups: trim it instead"}

// spareFromUnlink returns why a big key must stay whatever the budget. Otherwise its outcome is open: "".
func (s *scan) spareFromUnlink(node *server.Node, key *rule.Key, id tally.ID) (fate, bool) {
	if f, spared := s.spare(node, key); spared {
		return f, true
	}
	switch {
	case s.isHot(key, id):
		return fate{v1alpha1.OutcomeSpared, "the key is hot, and losing it would send its readers to the database"}, true
	case key.Groups > 0:
		return consumed, true
	case rule.LengthCommand(key.Type) == "":
		return fate{v1alpha1.OutcomeSpared, "its size is a module's estimate, or its type is unknown, so the size cannot be proven"}, true
	case key.GroupsErr != nil:
		return fate{v1alpha1.OutcomeSpared, "the stream may have consumer groups: " + key.GroupsErr.Error()}, true
	}
	return fate{}, false
}

// bigFindings lists the keys that an unlink was tried on, and then the largest of the others.
func (s *scan) bigFindings() []v1alpha1.Finding {
	entries, tried := slices.Clone(s.changes.attempts), map[tally.ID]bool{}
	for _, e := range entries {
		tried[e.id] = true
	}
	for _, e := range s.big.listed.Items() {
		if tried[e.id] || len(entries) == listedBigKeys {
			continue
		}
		if e.Outcome == "" {
			e.settle(fate{v1alpha1.OutcomeReported, cmp.Or(s.changes.held[e.rule], "not unlinked: the scan was cut short")})
		}
		entries = append(entries, e)
	}
	return s.findingsOf(entries)
}
