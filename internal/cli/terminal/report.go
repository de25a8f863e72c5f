package terminal

import (
	"math"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/cli/phrase"
	"cacheguard.dev/cacheguard/internal/keyspace/check"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/expiry"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/words"
)

const (
	scanRows  = 10
	barWidth  = 10
	sparkline = 60
)

var (
	resultMarks = map[v1alpha1.CheckResult]cell{
		v1alpha1.CheckPassed: left(good, "✓"), v1alpha1.CheckFailed: left(bad, "✗"), v1alpha1.CheckUnknown: left(unsure, "?"),
	}
)

func toneOf(outcome v1alpha1.Outcome) tone {
	switch {
	case outcome.Resolves():
		return good
	case outcome == v1alpha1.OutcomeFailed:
		return bad
	case outcome == v1alpha1.OutcomeReported:
		return plain
	}
	return unsure
}

// Scan prints a scan's report: the first rows of each table, or all. The verdict comes last, where the
// eye is when the command ends.
func (p *Printer) Scan(scan phrase.Scan, all bool) error {
	limit := rowLimit(scanRows, all)
	p.paragraph("", strong, strings.TrimSpace(scan.Redis+gap+scan.Topology()))
	p.paragraph("", plain, report.Totals(scan.Report))
	if !scan.Complete {
		p.paragraph("", unsure, "PARTIAL: the scan was cut short, so this covers only the keys that it reached.")
	}
	p.prefixes(scan.Report, limit)
	p.changes(scan.Report)
	p.forecast(scan)
	p.findings(scan.Findings, limit)
	p.checks(scan.Checks)
	p.steps(scan.NextSteps)
	p.blank()
	mark := resultMarks[scan.Verdict.Result]
	p.paragraph("", mark.tone, mark.text+" "+scan.Headline())
	p.paragraph(indent, plain, scan.Verdict.Message)
	return p.flush()
}

func (p *Printer) prefixes(report v1alpha1.Report, limit int) {
	if len(report.Prefixes) == 0 {
		return
	}
	p.heading("Prefixes by memory")
	rows := []row{{cells: []cell{
		left(faint, "PREFIX"), right(faint, "KEYS"), right(faint, "MEMORY"), {}, {}, right(faint, "NO TTL"), right(faint, "BIG"),
	}}}
	for _, prefix := range report.Prefixes {
		var share, bar cell
		if report.Bytes > 0 {
			filled := math.Round(barWidth * float64(prefix.Bytes) / float64(report.Bytes))
			share, bar = right(plain, phrase.Percent(prefix.Bytes, report.Bytes)), left(accent, strings.Repeat("█", int(min(max(filled, 0), barWidth))))
		}
		big := right(faint, "0")
		if prefix.BigKeys > 0 {
			big = right(bad, words.Count(prefix.BigKeys))
		}
		rows = append(rows, row{cells: []cell{
			left(plain, phrase.PrefixName(prefix.Prefix)), right(plain, words.Count(prefix.Keys)), right(plain, words.Bytes(prefix.Bytes)),
			share, bar, right(plain, phrase.WithoutTTL(prefix)), big,
		}})
	}
	p.firstRows(rows, limit+1)
}

// changes lists every prefix under which the scan changed keys, or would have.
func (p *Printer) changes(report v1alpha1.Report) {
	var rows []row
	for _, prefix := range report.Prefixes {
		if changes := phrase.Changes(prefix); changes != "" {
			rows = append(rows, row{[]cell{left(plain, prefix.Prefix)}, changes})
		}
	}
	if len(rows) > 0 {
		p.heading("Changes by prefix")
		p.table(rows)
	}
}

func (p *Printer) forecast(scan phrase.Scan) {
	if len(scan.Forecast) == 0 {
		return
	}
	p.heading("Expiry")
	p.paragraph(indent, accent, spark(scan.Forecast, min(sparkline, p.width-len(indent))))
	p.paragraph(indent, plain, scan.Expiry())
}

// spark draws the busiest second of each stretch of a forecast, in at most so many columns.
func spark(points []expiry.Point, columns int) string {
	levels := []rune("_▁▂▃▄▅▆▇█")
	peaks := make([]int64, min(columns, len(points)))
	for i, point := range points {
		column := i * len(peaks) / len(points)
		peaks[column] = max(peaks[column], point.Peak)
	}
	highest := max(slices.Max(peaks), 1)
	var line []rune
	for _, peak := range peaks {
		line = append(line, levels[(peak*int64(len(levels)-1)+highest-1)/highest])
	}
	return string(line)
}

// findings prints a table for each kind. Advice is never cut short, being brief and each of its own kind.
func (p *Printer) findings(findings []v1alpha1.Finding, limit int) {
	withNodes := phrase.OnSeveralNodes(findings)
	for _, kind := range check.Kinds() {
		var rows []row
		for _, finding := range findings {
			if finding.Kind == kind.Name {
				rows = append(rows, findingRow(finding, withNodes))
			}
		}
		if len(rows) == 0 {
			continue
		}
		p.heading(kind.Title)
		if kind.Name == v1alpha1.KindServerConfig {
			for _, r := range rows {
				p.paragraph(indent+"• ", plain, r.note)
			}
			continue
		}
		p.firstRows(rows, limit)
	}
}

func findingRow(finding v1alpha1.Finding, withNode bool) row {
	note := finding.Message
	if withNode && finding.Node != "" {
		note += " [" + finding.Node + "]"
	}
	var size, outcome cell
	if finding.Bytes > 0 {
		size = right(plain, words.Bytes(finding.Bytes))
	}
	if finding.Outcome != v1alpha1.OutcomeReported {
		outcome = left(toneOf(finding.Outcome), string(finding.Outcome))
	}
	return row{[]cell{left(accent, phrase.Subject(finding)), left(faint, finding.Type), size, outcome}, note}
}

// checks lists every check, so that one which could not run is never taken for a clean one.
func (p *Printer) checks(checks []v1alpha1.Check) {
	var rows []row
	for _, check := range checks {
		rows = append(rows, row{[]cell{resultMarks[check.Result], left(plain, check.Name)}, check.Message})
	}
	p.heading("Checks")
	p.table(rows)
}

func (p *Printer) steps(steps []string) {
	if len(steps) > 0 {
		p.heading("What to do")
	}
	for _, step := range steps {
		p.paragraph(indent+"• ", plain, step)
	}
}
