package report

import (
	"slices"

	"cacheguard.dev/cacheguard/internal/keyspace/check"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/report/tally"
)

// addFindings counts and lists the findings of every kind, and returns how many remain under each check's name.
func (r *Result) addFindings(in Input) (remaining map[string]int64) {
	remaining = map[string]int64{}
	for _, kind := range check.Kinds() {
		entries, found, resolved := findingsOf(kind, in)
		remaining[kind.Check] += found - resolved
		if !kind.Name.IsAdvice() {
			r.KeyFindings, r.Remaining = r.KeyFindings+found, r.Remaining+found-resolved
		}
		for _, e := range entries[:min(len(entries), kind.Listed)] {
			listed := e.Finding
			if e.Rule != nil {
				listed.Prefix = in.Policy.ShowPrefix(prefixOf(e, in.Prefixes))
			}
			r.Findings = append(r.Findings, listed)
		}
	}
	return remaining
}

// findingsOf gathers one kind of finding from the executor's record and the checks' sections.
func findingsOf(kind *finding.Kind, in Input) (entries []*finding.Entry, found, resolved int64) {
	fromSections := finding.NewList(kind, in.Policy)
	for _, section := range in.Sections {
		for _, f := range section.Findings {
			if f.Kind == kind {
				fromSections.Add(&f, finding.Reported(""))
			}
		}
		for _, e := range section.Entries {
			if e.Kind != kind.Name {
				continue
			}
			entry := *e
			if outcome, decided := in.Record.Groups[e.Group]; decided {
				entry.SetOutcome(outcome)
			}
			if entry.Outcome.Resolves() {
				resolved++
			}
			entries, found = append(entries, &entry), found+1
		}
	}
	lists := append(slices.Clone(in.Record.Lists), fromSections)
	lists = slices.DeleteFunc(lists, func(list *finding.List) bool { return list.Kind != kind })
	for _, list := range lists {
		found, resolved = found+list.Found, resolved+list.Resolved
	}
	return append(entries, finding.Worst(kind, lists)...), found, resolved
}

// prefixOf returns the prefix that most of a finding's keys are counted under, or else its rule's.
func prefixOf(e *finding.Entry, prefixes *tally.Prefixes) string {
	keys := map[string]int{}
	for _, stem := range e.Stems {
		prefix := prefixes.Of(e.Rule, stem)
		keys[prefix]++
		if 2*keys[prefix] > len(e.Stems) {
			return prefix
		}
	}
	return e.Rule.Prefix
}
