package keyspace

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
	// A status stays under 64 KiB: 100 recent unlinks take up to 32 KiB, which leaves 8 KiB for conditions.
	statusBytes = 24 << 10
)

// ForStatus returns a copy of a report that fits in a guard's status: its worst 50 findings and largest
// prefixes, or fewer if their names are very long. The totals and the verdict stay the same.
func ForStatus(report v1alpha1.Report) v1alpha1.Report {
	all := report.Findings
	report.Findings = nil
	report.Prefixes = report.Prefixes[:min(len(report.Prefixes), statusPrefixes)]
	report = *report.DeepCopy()
	for i := range report.Prefixes {
		report.Prefixes[i].Prefix = keyname.Shorten(report.Prefixes[i].Prefix)
	}
	for findings := statusFindings; ; findings-- {
		report.Findings = worst(all, findings)
		excess := jsonSize(report) - statusBytes
		for ; excess > 0 && len(report.Prefixes) > fewestPrefixes; report.Prefixes = report.Prefixes[:len(report.Prefixes)-1] {
			excess -= jsonSize(report.Prefixes[len(report.Prefixes)-1])
		}
		if excess <= 0 || findings == 0 {
			return report
		}
	}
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
