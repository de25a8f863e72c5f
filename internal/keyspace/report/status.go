package report

import (
	"encoding/json"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

const (
	statusFindings = 50
	statusPrefixes = 120
	fewestPrefixes = 20
	// A status stays under 64 KiB: 100 recent unlinks take up to 29 KiB and the ledger 6, which leaves 8 KiB for conditions.
	statusBytes = 21 << 10
)

// ForStatus returns a copy of a report that fits in a guard's status: its worst 50 findings and largest
// prefixes, or fewer if their names are very long. The totals and the verdict stay the same.
func ForStatus(report v1alpha1.Report) v1alpha1.Report {
	all := report.Findings
	report.Findings = nil
	report.Prefixes = mostWanted(report.Prefixes)
	report = *report.DeepCopy()
	for i := range report.Prefixes {
		report.Prefixes[i].Prefix = keyname.Shorten(report.Prefixes[i].Prefix)
	}
	for findings := statusFindings; ; findings-- {
		report.Findings = worst(all, findings)
		excess := jsonSize(report) - statusBytes
		for excess > 0 && len(report.Prefixes) > fewestPrefixes {
			i := leastWanted(report.Prefixes)
			excess -= jsonSize(report.Prefixes[i])
			report.Prefixes = slices.Delete(report.Prefixes, i, i+1)
		}
		if excess <= 0 || findings == 0 {
			return report
		}
	}
}

func mostWanted(rows []v1alpha1.PrefixReport) []v1alpha1.PrefixReport {
	rows = slices.Clone(rows)
	for len(rows) > statusPrefixes {
		i := leastWanted(rows)
		rows = slices.Delete(rows, i, i+1)
	}
	return rows
}

// leastWanted returns the place of the smallest prefix under which nothing was changed, or else of the smallest.
func leastWanted(rows []v1alpha1.PrefixReport) int {
	for i, row := range slices.Backward(rows) {
		if row.Changes == (v1alpha1.Changes{}) {
			return i
		}
	}
	return len(rows) - 1
}

// worst returns copies of up to n findings, in their order. The kinds take turns, so that a flood of one
// kind hides no other.
func worst(findings []v1alpha1.Finding, n int) []v1alpha1.Finding {
	places, ranks, seen := make([]int, len(findings)), make([]int, len(findings)), map[v1alpha1.FindingKind]int{}
	for i, finding := range findings {
		places[i], ranks[i] = i, seen[finding.Kind]
		seen[finding.Kind]++
	}
	slices.SortStableFunc(places, func(a, b int) int { return ranks[a] - ranks[b] })
	var chosen []v1alpha1.Finding
	for _, place := range slices.Sorted(slices.Values(places[:min(len(places), n)])) {
		finding := *findings[place].DeepCopy()
		finding.Key, finding.Prefix = keyname.Shorten(finding.Key), keyname.Shorten(finding.Prefix)
		chosen = append(chosen, finding)
	}
	return chosen
}

func jsonSize(value any) int {
	encoded, _ := json.Marshal(value) // A report holds nothing that can fail to encode.
	return len(encoded)
}
