package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/words"
)

// Keys are named up to this many of each outcome, in at most namesLength, so that a summary fits in an event.
const namedKeys, namesLength = 5, 330

// Totals says what a scan covered and what it changed.
func Totals(report v1alpha1.Report) string {
	return words.Join(scanned(report), changed(report, false))
}

// Summary is Totals for a reader who has no table of findings at hand: it also names some big keys that were changed, and
// some that were left.
func Summary(result *Result) string {
	opening := scanned(result.Report)
	switch {
	case !result.Complete:
		opening = Judge(result.Report).Message
	case len(result.Types) > 0:
		opening = fmt.Sprintf("Scanned early, because %s keys grew.", english.WordSeries(result.Types, "and"))
	}
	var left []string
	for _, f := range Unresolved(result.Report) {
		left = append(left, fmt.Sprintf("%s (%s, %s)", keyname.Shorten(cmp.Or(f.Key, f.Prefix, f.Node)), f.Kind, f.Outcome))
	}
	summary := words.Join(opening, changed(result.Report, true))
	if len(left) > 0 {
		summary += " Left " + words.Plural(result.Remaining, "finding") + nameSome(left, result.Remaining) + "."
	}
	return summary
}

// Unresolved returns the listed key findings that a complete scan left as they were.
func Unresolved(report v1alpha1.Report) []v1alpha1.Finding {
	if !report.Complete || report.Remaining == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(report.Findings), func(f v1alpha1.Finding) bool { return f.Kind.IsAdvice() || f.Outcome.Resolves() })
}

func scanned(report v1alpha1.Report) string {
	var figures []string
	if report.Bytes > 0 {
		figures = append(figures, words.Bytes(report.Bytes)+" of memory")
	}
	if report.Commands > 0 {
		figures = append(figures, words.Plural(report.Commands, "command"))
	}
	text := fmt.Sprintf("Scanned %s in %s", words.Plural(report.Keys, "key"), report.Duration)
	if len(figures) > 0 {
		text += " (" + strings.Join(figures, ", ") + ")"
	}
	return text + "."
}

func changed(report v1alpha1.Report, withNames bool) string {
	var sentences []string
	for _, terms := range v1alpha1.ChangingActions {
		made, _ := terms.InReport(&report)
		if *made == 0 {
			continue
		}
		text := fmt.Sprintf("%s %s", terms.Done, words.Plural(*made, terms.Unit))
		if terms.Action == v1alpha1.ActionUnlink {
			text += " (" + words.Bytes(report.BytesFreed) + ")"
		}
		if withNames {
			text += nameSome(bigKeysWith(terms.Done, report.Findings), *made)
		}
		sentences = append(sentences, text+".")
	}
	if report.DryRun {
		sentences = append(sentences, "Dry run: nothing was changed.")
	}
	if would := WouldChange(report); would != "" {
		sentences = append(sentences, "It "+would+".")
	}
	return words.Join(sentences...)
}

func bigKeysWith(outcome v1alpha1.Outcome, findings []v1alpha1.Finding) (names []string) {
	for _, f := range findings {
		if f.Kind == v1alpha1.KindBigKey && f.Outcome == outcome {
			names = append(names, keyname.Shorten(f.Key))
		}
	}
	return names
}

// WouldChange returns what a dry run would have done, such as "would unlink 1 key and repair 2 TTLs", or "".
func WouldChange(report v1alpha1.Report) string {
	var changes []string
	for _, terms := range v1alpha1.ChangingActions {
		if _, would := terms.InReport(&report); *would > 0 {
			changes = append(changes, terms.Verb+" "+words.Plural(*would, terms.Unit))
		}
	}
	if len(changes) == 0 {
		return ""
	}
	return "would " + english.WordSeries(changes, "and")
}

// nameSome returns a colon and the first few names of so many, or "" if there are none.
func nameSome(names []string, total int64) string {
	if len(names) == 0 {
		return ""
	}
	names = names[:min(len(names), namedKeys)]
	for len(names) > 1 && len(strings.Join(names, ", ")) > namesLength {
		names = names[:len(names)-1]
	}
	text := ": " + strings.Join(names, ", ")
	if more := total - int64(len(names)); more > 0 {
		text += " and " + words.Count(more) + " more"
	}
	return text
}
