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
	candidates       []*tally.Top[*candidate]
	offenders        []*offenders
	// candidateBytes is about the memory that the candidates take.
	candidateBytes int
	// keysizes holds each node's histograms from before the walk, less the keys that were unlinked.
	keysizes map[string]map[string]server.Histogram
}

// The candidates of one scan take no more memory than this, whatever their names. Others wait for the next scan.
const maxCandidateBytes, candidateOverhead = 32 << 20, 256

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
	for _, r := range s.rules.All {
		// The typo guard may pass over some of the first few.
		b.candidates = append(b.candidates, tally.NewTop[*candidate](int(s.allowance().unlinks)+rule.TypoAllowance))
		b.offenders = append(b.offenders, s.newOffenders(r.UnlinkID(s.database), r.Limits.MaxUnlinkPercent))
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
		b.offenders[r.Index].see(key.Name)
		var spared bool
		if f, spared = s.spareFromUnlink(node, key); !spared {
			b.keepCandidate(node, key, id)
		}
	}
	b.listed.Offer(id, weight(key), func() *entry { return s.newEntry(v1alpha1.KindBigKey, node, key, key.Breach()).settle(f) })
	return true
}

// spareFromUnlink returns why a big key must stay whatever the budget. Otherwise its outcome is open: "".
func (s *scan) spareFromUnlink(node *server.Node, key *rule.Key) (fate, bool) {
	f, spared := s.protection(node, key)
	if !spared && key.ModuleType() {
		return fate{v1alpha1.OutcomeSpared, "its size is a module's estimate, so it cannot be proven"}, true
	}
	return f, spared
}

// keepCandidate holds a big key for the unlinks that follow the walk, if it is among its rule's largest.
func (b *bigKeys) keepCandidate(node *server.Node, key *rule.Key, id tally.ID) {
	b.eligible[key.Rule.Index]++
	if b.candidateBytes+len(key.Name) > maxCandidateBytes {
		return
	}
	displaced := b.candidates[key.Rule.Index].Offer(id, weight(key), func() *candidate {
		b.candidateBytes += candidateOverhead + len(key.Name)
		return &candidate{*key, node}
	})
	if displaced != nil {
		b.candidateBytes -= candidateOverhead + len(displaced.key.Name)
	}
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
