package check

import (
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

var bigKey = &finding.Kind{
	Name: v1alpha1.KindBigKey, Check: v1alpha1.CheckBigKeys, Rank: 20, Listed: 400,
	Title: "Big keys", Cure: "Big keys: split them or keep them elsewhere, and delete them with UNLINK, never DEL.",
	// A key that a change was tried on is listed, however many larger ones there are.
	Priority: func(outcome finding.Outcome) bool { return outcome.Attempted },
}

// bigKeys finds the keys that are proven to break a limit on their length or memory.
type bigKeys struct {
	*Config
	proposals proposals
	// By rule: how many keys were judged; and the proposal and the limit, if its big keys are changed.
	judged   []int64
	proposal []*finding.Proposal
	limit    []*finding.Limit
	// The keys that could not be judged, and those that are missing from the totals of bytes.
	unchecked, sizeUnknown unchecked
}

func newBigKeys(config *Config) Check {
	rules := config.Rules.All
	b := &bigKeys{Config: config, judged: make([]int64, len(rules)), proposal: make([]*finding.Proposal, len(rules)), limit: make([]*finding.Limit, len(rules))}
	for i, r := range rules {
		if !r.ChangesBigKeys() {
			continue
		}
		l := r.Limits
		b.limit[i] = &finding.Limit{
			Rule: r, ID: limitID(config.Scope, r, int64(l.MaxSize), int64(l.MaxStringSize), int64(l.MaxHashFields), int64(l.MaxElements)),
			MaxPercent: l.MaxUnlinkPercent, OffendersAre: "big", Field: "a limit", PercentField: "bigKey.maxUnlinkPercent",
		}
		b.proposal[i] = b.proposals.forAction(l.Action)
		b.proposal[i].Limits = append(b.proposal[i].Limits, b.limit[i])
	}
	return b
}

func (b *bigKeys) Needs(_ *facts.Database, r *match.Rule) facts.Needs {
	return facts.Needs{Size: !r.Ignore}
}

func (b *bigKeys) Judge(keys []facts.Key, found []finding.Finding) []finding.Finding {
	for i := range keys {
		key := &keys[i]
		r := key.Rule
		if r.Ignore {
			continue
		}
		b.sizeUnknown.add(r, key.BytesErr)
		if !key.Big() {
			b.unchecked.add(r, key.SizeUnchecked())
			if key.LengthErr == nil {
				b.judged[r.Index]++
			}
			continue
		}
		b.judged[r.Index]++
		found = append(found, finding.Finding{
			Kind: bigKey, Key: key, Severity: finding.SizeOf(key), Describe: (*facts.Key).SizeBreach,
			Proposal: b.proposal[r.Index], Limit: b.limit[r.Index], Obvious: key.ObviouslyBig(),
		})
	}
	return found
}

func (b *bigKeys) Proposals() []*finding.Proposal {
	for i, limit := range b.limit {
		if limit == nil {
			continue
		}
		limit.Judged = b.judged[i]
		if b.Scope.Partial && b.Baseline != nil {
			b.addUnseen(limit)
		}
	}
	return b.proposals
}

// addUnseen takes from the baseline the counts of the keys that a partial scan has left out.
func (b *bigKeys) addUnseen(limit *finding.Limit) {
	for class, keys := range b.Baseline.BigKeys {
		if class.Rule == limit.Rule.Index && !slices.Contains(b.Scope.Types, class.Type) {
			limit.UnseenOffenders += keys
		}
	}
	// Every key that the database has lost since may have been this rule's.
	lost := max(b.Baseline.Keys-b.Scope.Keys(), 0)
	limit.Judged = max(limit.Judged, b.Baseline.Judged[limit.Rule.Index]-lost)
}

func (b *bigKeys) Section(bool) Section {
	return Section{
		Name: v1alpha1.CheckBigKeys, Noun: "big key", Judged: b.judged,
		Unchecked: b.unchecked.describe(b.Policy, "size"), CoverageNote: b.sizeUnknown.describe(b.Policy, "memory"),
	}
}
