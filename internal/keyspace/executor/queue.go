package executor

import (
	"slices"

	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/top"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

// The candidates of one queue take no more memory than this, whatever their names. Others wait for the next scan.
const maxCandidateBytes, candidateOverhead = 32 << 20, 256

// candidate is a finding that is kept until changes may start.
type candidate struct {
	finding.Finding
	// alsoIn holds the lists with other findings about its key.
	alsoIn []*finding.List
}

func (c *candidate) bytes() int { return candidateOverhead + len(c.Key.Name) }

func severity(f *finding.Finding) top.Score { return top.Score{f.Severity[0], f.Severity[1]} }

// queue keeps each rule's worst findings, as many as could be changed in one scan.
type queue struct {
	byRule []*top.List[*candidate]
	bytes  int
}

func newQueue(rules *match.Rules, perRule int) *queue {
	q := &queue{}
	for range rules.All {
		q.byRule = append(q.byRule, top.New[*candidate](perRule))
	}
	return q
}

// add keeps a copy of a finding if it is among its rule's worst. dropped is the finding for which there is no room,
// this or an earlier one, or nil.
func (q *queue) add(f *finding.Finding) (kept *candidate, dropped *finding.Finding) {
	if q.bytes+len(f.Key.Name) > maxCandidateBytes {
		return nil, f
	}
	displaced := q.byRule[f.Key.Rule.Index].Offer(f.Key.ID(), severity(f), func() *candidate {
		kept = &candidate{Finding: *f}
		kept.Key = new(*f.Key)
		return kept
	})
	if kept == nil {
		return nil, f
	}
	q.bytes += kept.bytes()
	if displaced == nil {
		return kept, nil
	}
	q.bytes -= displaced.bytes()
	return kept, &displaced.Finding
}

// drain empties the queue, and returns its candidates, the worst first.
func (q *queue) drain() (candidates []*candidate) {
	for _, kept := range q.byRule {
		candidates = append(candidates, kept.Items()...)
	}
	q.byRule = nil
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return severity(&b.Finding).Compare(severity(&a.Finding)) })
	return candidates
}
