package report

import (
	"cmp"
	"maps"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/check"
	"cacheguard.dev/cacheguard/internal/keyspace/executor"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

// parts holds the pieces of a result that a partial scan can supersede.
type parts struct {
	bigKeys   check.Section
	obstacles executor.Obstacles
	warning   string
	// changes counts those to big keys, and rows holds the prefix of each rule as a status shows it.
	changes map[facts.Class]v1alpha1.Changes
	rows    []string
}

func partsOf(in Input) parts {
	p := parts{obstacles: in.Record.Obstacles, warning: in.Record.Warning, changes: in.Record.ChangesByClass}
	for _, section := range in.Sections {
		if section.Name == v1alpha1.CheckBigKeys {
			p.bigKeys = section
		}
	}
	for _, r := range in.Policy.Rules.All {
		p.rows = append(p.rows, keyname.Shorten(in.Policy.ShowPrefix(r.Prefix)))
	}
	return p
}

// Combine returns the view of an earlier result, and a partial scan made since, that a guard's status shows. The big keys
// of the scanned types are the partial scan's, and its changes are added. All else is the earlier result's, whose
// report may have been cut down by ForStatus. Both scans must be complete, and the partial one must have covered its
// types whole. Neither result is changed.
func Combine(earlier, partial *Result) *Result {
	view := *earlier
	view.Report = *earlier.DeepCopy()
	view.Baseline, view.parts = combineBaselines(earlier.Baseline, partial), combineParts(earlier.parts, partial)

	remaining := total(view.Baseline.BigKeys)
	superseded := total(earlier.Baseline.BigKeys) + partial.Remaining - remaining
	view.KeyFindings += partial.KeyFindings - superseded
	view.Remaining += partial.Remaining - superseded
	view.BytesFreed += partial.BytesFreed
	view.Commands += partial.Commands
	for class, changes := range earlier.parts.changes {
		// A dry run finds the same keys again.
		if earlier.DryRun && slices.Contains(partial.Types, class.Type) {
			view.addChanges(class, changes, -1)
		}
	}
	for class, changes := range partial.parts.changes {
		view.addChanges(class, changes, 1)
	}
	for _, latest := range []v1alpha1.Check{checkOf(view.parts.bigKeys, remaining), changesCheck(view.parts.obstacles, view.parts.warning)} {
		if i := slices.IndexFunc(view.Checks, func(c v1alpha1.Check) bool { return c.Name == latest.Name }); i >= 0 {
			view.Checks[i] = latest
		}
	}
	view.Findings = combineFindings(view.Findings, partial)
	return &view
}

func (r *Result) addChanges(class facts.Class, changes v1alpha1.Changes, sign int64) {
	r.AddChanges(changes, sign)
	for i := range r.Prefixes {
		if row := &r.Prefixes[i]; !row.Discovered && keyname.Shorten(row.Prefix) == r.parts.rows[class.Rule] {
			row.Add(changes, sign)
			return
		}
	}
}

func combineBaselines(earlier *facts.Baseline, partial *Result) *facts.Baseline {
	b := *earlier
	b.BigKeys = replaceTypes(earlier.BigKeys, partial.Baseline.BigKeys, partial.Types)
	// Growth of the other types has not been looked into, so their histograms stay as they were.
	b.Keysizes = map[string]map[string]facts.Histogram{}
	for id, histograms := range earlier.Keysizes {
		b.Keysizes[id] = maps.Clone(histograms)
		for _, keyType := range partial.Types {
			b.Keysizes[id][keyType] = partial.Baseline.Keysizes[id][keyType]
		}
	}
	return &b
}

func combineParts(p parts, partial *Result) parts {
	p.bigKeys.Unchecked = cmp.Or(p.bigKeys.Unchecked, partial.parts.bigKeys.Unchecked)
	p.obstacles = partial.parts.obstacles.With(p.obstacles...)
	p.changes = replaceTypes(p.changes, partial.parts.changes, partial.Types)
	return p
}

// combineFindings keeps the earlier big keys that were removed, or are of a type that was not scanned again.
func combineFindings(earlier []v1alpha1.Finding, partial *Result) (findings []v1alpha1.Finding) {
	all := slices.Concat(partial.DeepCopy().Findings, slices.DeleteFunc(earlier, func(f v1alpha1.Finding) bool {
		return f.Kind == v1alpha1.KindBigKey && !f.Outcome.Resolves() && slices.Contains(partial.Types, f.Type)
	}))
	for _, kind := range check.Kinds() {
		ofKind := slices.DeleteFunc(slices.Clone(all), func(f v1alpha1.Finding) bool { return f.Kind != kind.Name })
		if kind.InPartialScans() {
			slices.SortStableFunc(ofKind, func(a, b v1alpha1.Finding) int {
				return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Elements, a.Elements))
			})
		}
		findings = append(findings, ofKind[:min(len(ofKind), kind.Listed)]...)
	}
	return findings
}

// replaceTypes returns counts in which those of the given types are the later ones.
func replaceTypes[Counts any](earlier, later map[facts.Class]Counts, types []string) map[facts.Class]Counts {
	counts := maps.Clone(earlier)
	maps.DeleteFunc(counts, func(class facts.Class, _ Counts) bool { return slices.Contains(types, class.Type) })
	maps.Copy(counts, later)
	return counts
}

func total(counts map[facts.Class]int64) (sum int64) {
	for _, n := range counts {
		sum += n
	}
	return sum
}
