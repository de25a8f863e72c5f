package check

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/expiry"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/words"
)

// Section is a check's part of the report, besides the findings that Judge returned.
type Section struct {
	// Name is the check's name in the report, or "" if it only gathered figures. Noun is what it counts, such as "big key".
	Name, Noun string
	// Findings are about keys that were in no batch, and Entries about servers or groups of keys, the worst first.
	Findings []finding.Finding
	Entries  []*finding.Entry
	// Unchecked is a sentence on what could not be checked, and UncheckedReason may name its cause in one word.
	Unchecked, UncheckedReason string
	// Note ends the check's message, and CoverageNote that of the Coverage check.
	Note, CoverageNote string

	// Judged counts the keys under each rule, for the baseline.
	Judged []int64
	// Forecast says when keys are due to expire.
	Forecast []expiry.Point
}

// unchecked counts the keys that a check could not judge, and keeps the cause for one of them.
type unchecked struct {
	keys  int64
	cause error
	rule  *match.Rule
}

// add counts a key under a rule, if there is a cause.
func (u *unchecked) add(r *match.Rule, cause error) {
	if cause == nil {
		return
	}
	u.keys++
	// A declared prefix is the better example, since somebody asked for it to be checked.
	if u.rule == nil || r.Declared && !u.rule.Declared {
		u.cause, u.rule = cause, r
	}
}

// describe returns a sentence on the keys whose given property is unknown, or "" if there are none.
func (u *unchecked) describe(policy *match.Policy, property string) string {
	if u.keys == 0 {
		return ""
	}
	return fmt.Sprintf("The %s of %s could not be checked; under %s, %v.", property, words.Plural(u.keys, "key"), policy.RuleName(u.rule), u.cause)
}

// serverEntry returns a finding about a whole server.
func serverEntry(kind *finding.Kind, shard *facts.Shard, message string) *finding.Entry {
	return &finding.Entry{Kind: kind.Name, Node: shard.Address, Outcome: v1alpha1.OutcomeReported, Message: message}
}

// reviewShards joins the advice on each shard, with every shard's first finding ahead of any shard's second. The error
// is the first reason why there may be more.
func reviewShards(shards []*facts.Shard, review func(*facts.Shard) ([]*finding.Entry, error)) (_ []*finding.Entry, incomplete error) {
	var byRank [][]*finding.Entry
	for _, shard := range shards {
		entries, err := review(shard)
		incomplete = cmp.Or(incomplete, err)
		for rank, e := range entries {
			if rank == len(byRank) {
				byRank = append(byRank, nil)
			}
			byRank[rank] = append(byRank[rank], e)
		}
	}
	return slices.Concat(byRank...), incomplete
}

// limitID names a rule's limit, as it applies in the scanned databases, in a ledger. Ledgers that are stored hold
// these checksums, so what goes into one must not change.
func limitID(scope *facts.Scope, r *match.Rule, values ...int64) string {
	text := fmt.Appendf(nil, "%s %q", strings.Trim(fmt.Sprint(scope.Indexes()), "[]"), r.Prefix)
	for _, value := range values {
		text = fmt.Appendf(text, " %d", value)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:4])
}

// proposals holds one check's proposals, one for each action that its rules name.
type proposals []*finding.Proposal

// forAction returns the proposal of an action, which it adds if there is none.
func (p *proposals) forAction(action v1alpha1.Action) *finding.Proposal {
	if i := slices.IndexFunc(*p, func(known *finding.Proposal) bool { return known.Action == action }); i >= 0 {
		return (*p)[i]
	}
	added := &finding.Proposal{Action: action}
	*p = append(*p, added)
	return added
}
