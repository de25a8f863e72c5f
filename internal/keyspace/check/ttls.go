package check

import (
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

var (
	missingTTL = &finding.Kind{
		Name: v1alpha1.KindMissingTTL, Check: v1alpha1.CheckTTLs, HasNoLimit: true, Rank: 50, Listed: defaultListed, ExamplesOfRule: 3, Priority: needsAPerson,
		Title: "Missing TTLs", Cure: "Missing TTLs: write with SET ... EX; a plain SET removes a TTL. ttl.action: Repair gives one to keys that exist.",
	}
	longTTL = &finding.Kind{
		Name: v1alpha1.KindLongTTL, Check: v1alpha1.CheckTTLs, Rank: 60, Listed: defaultListed, ExamplesOfRule: 3, Priority: needsAPerson,
		Title: "TTLs above the limit", Cure: "Long TTLs: shorten what is written, or raise ttl.max. ttl.action: Repair cuts those already set.",
	}
)

// needsAPerson reports whether no later scan will repair a key either.
func needsAPerson(outcome finding.Outcome) bool {
	return outcome.Result == v1alpha1.OutcomeSpared || outcome.Result == v1alpha1.OutcomeFailed
}

// ttls finds missing TTLs, TTLs above a rule's max, and expiry cliffs.
//
// Its proposals need a second pass. Cliffs are known only once the first has ended, and keeping every faulty key's name
// until then would take memory without bound.
type ttls struct {
	*Config
	rules     []ttlRule
	proposals proposals
	unchecked unchecked
	expiries  *expiries
}

// ttlRule is what the check knows of one rule.
type ttlRule struct {
	// read counts the keys whose TTL was read, and faulty those whose TTL is missing or too long.
	read, faulty int64
	// proposal and limit are set if the rule changes TTLs.
	proposal *finding.Proposal
	limit    *finding.Limit
}

func newTTLs(config *Config) Check {
	t := &ttls{Config: config, rules: make([]ttlRule, len(config.Rules.All)), expiries: newExpiries(config)}
	for i, r := range config.Rules.All {
		if !r.ChangesTTLs() {
			continue
		}
		limit := &finding.Limit{
			Rule: r, ID: limitID(config.Scope, r, int64(r.TTL.Max)), MaxPercent: r.TTL.MaxCutPercent,
			OffendersAre: "above " + r.TTL.Max.String(), Field: "ttl.max", PercentField: "ttl.maxCutPercent",
		}
		proposal := t.proposals.forAction(r.TTL.Action)
		proposal.Limits = append(proposal.Limits, limit)
		proposal.SecondPass = t.secondPass(proposal)
		t.rules[i] = ttlRule{proposal: proposal, limit: limit}
	}
	return t
}

func (t *ttls) Needs(_ *facts.Database, r *match.Rule) facts.Needs {
	return facts.Needs{TTL: t.reads(r)}
}

func (t *ttls) reads(r *match.Rule) bool { return !r.Ignore && (r.TTL != nil || t.AllTTLs) }

// judges reports whether a rule's TTLs can be findings. With no prefixes and AllTTLs, cliffs among all keys are.
func (t *ttls) judges(r *match.Rule) bool {
	isListed := func(r *match.Rule) bool { return r.Declared && !r.Implied }
	return r.TTL != nil || !r.Declared && t.AllTTLs && !slices.ContainsFunc(t.Rules.All, isListed)
}

func (t *ttls) Judge(keys []facts.Key, found []finding.Finding) []finding.Finding {
	for i := range keys {
		key := &keys[i]
		if !t.reads(key.Rule) {
			continue
		}
		if key.TTLErr != nil && t.judges(key.Rule) {
			t.unchecked.add(key.Rule, key.TTLErr)
		}
		if key.ReadAt.IsZero() {
			continue
		}
		counts := &t.rules[key.Rule.Index]
		counts.read++
		t.expiries.add(key)
		if key.TTLFault() != "" {
			counts.faulty++
			found = append(found, t.findingOf(key))
		}
	}
	return found
}

// findingOf returns the finding about a key that has a fault of its own, or is on a cliff.
func (t *ttls) findingOf(key *facts.Key) finding.Finding {
	r := &t.rules[key.Rule.Index]
	f := finding.Finding{
		Kind: missingTTL, Key: key, Severity: finding.SizeOf(key), Describe: (*facts.Key).TTLBreach,
		Proposal: r.proposal, Calendar: t.expiries.calendars[key.Rule.Index],
	}
	switch key.TTLFault() {
	case v1alpha1.KindLongTTL:
		f.Kind, f.Limit = longTTL, r.limit
	case "":
		f.Kind, f.Group = expiryCliff, t.expiries.cliffHolding(key)
	}
	return f
}

func (t *ttls) Proposals() []*finding.Proposal {
	t.expiries.findCliffs(t.judges)
	for i, r := range t.rules {
		if r.proposal == nil {
			continue
		}
		r.limit.Judged = r.read
		for _, c := range t.expiries.cliffs[i] {
			r.proposal.Groups = append(r.proposal.Groups, c.group)
		}
	}
	return t.proposals
}

func (t *ttls) secondPass(proposal *finding.Proposal) *finding.SecondPass {
	wants := func(key *facts.Key) bool {
		return t.rules[key.Rule.Index].proposal == proposal && (key.TTLFault() != "" || t.expiries.cliffHolding(key) != nil)
	}
	return &finding.SecondPass{
		Needs: func(r *match.Rule) facts.Needs {
			counts := t.rules[r.Index]
			return facts.Needs{TTL: counts.proposal == proposal && (counts.faulty > 0 || len(t.expiries.cliffs[r.Index]) > 0)}
		},
		Wants: wants,
		Judge: func(keys []facts.Key, found []finding.Finding) []finding.Finding {
			for i := range keys {
				if wants(&keys[i]) {
					found = append(found, t.findingOf(&keys[i]))
				}
			}
			return found
		},
	}
}

func (t *ttls) Section(bool) Section {
	section := Section{Noun: "TTL finding", Entries: t.expiries.entries(), Forecast: t.expiries.forecast, Unchecked: t.unchecked.describe(t.Policy, "TTL")}
	if slices.ContainsFunc(t.Rules.All, t.judges) {
		section.Name = v1alpha1.CheckTTLs
	}
	return section
}
