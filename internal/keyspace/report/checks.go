package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/check"
	"cacheguard.dev/cacheguard/internal/keyspace/executor"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/words"
)

// checks returns the result of each check: Coverage, the checks of keys, Changes, and then advice.
func checks(in Input, remaining map[string]int64) []v1alpha1.Check {
	all := []v1alpha1.Check{coverage(in)}
	var advice []v1alpha1.Check
	for _, section := range in.Sections {
		switch c := checkOf(section, remaining[section.Name]); {
		case c.Name == "":
		case c.IsAdvice():
			advice = append(advice, c)
		default:
			all = append(all, c)
		}
	}
	if slices.ContainsFunc(in.Policy.Rules.All, (*match.Rule).ChangesKeys) {
		all = append(all, changesCheck(in.Record.Obstacles, in.Record.Warning))
	}
	all = append(all, advice...)
	for i := range all {
		if in.Err != nil && all[i].Result == v1alpha1.CheckPassed {
			all[i].Result, all[i].Message = v1alpha1.CheckUnknown, "The scan was cut short."
		}
	}
	return all
}

// checkOf returns a check that fails if findings remain, and is otherwise unknown if anything went unchecked.
func checkOf(section check.Section, remaining int64) v1alpha1.Check {
	c := v1alpha1.Check{Name: section.Name, Result: v1alpha1.CheckPassed, Message: words.Join(section.Unchecked, section.Note)}
	switch {
	case remaining > 0:
		c.Result, c.Message = v1alpha1.CheckFailed, words.Join(words.Plural(remaining, section.Noun)+".", c.Message)
	case section.Unchecked != "":
		c.Result, c.Reason = v1alpha1.CheckUnknown, section.UncheckedReason
	}
	return c
}

func changesCheck(obstacles executor.Obstacles, warning string) v1alpha1.Check {
	c := v1alpha1.Check{Name: v1alpha1.CheckChanges, Result: v1alpha1.CheckPassed, Message: warning}
	for _, obstacle := range slices.Backward(obstacles) {
		c.Result, c.Reason, c.Message = v1alpha1.CheckFailed, obstacle.Reason, words.Join(obstacle.Message, c.Message)
	}
	return c
}

// A longer error, such as one for each of many addresses, is cut.
const maxErrorLength = 600

func coverage(in Input) v1alpha1.Check {
	if in.Err != nil {
		text := strings.Join(strings.FieldsFunc(in.Err.Error(), unicode.IsControl), " ")
		text = strings.ToValidUTF8(text[:min(len(text), maxErrorLength)], "")
		return v1alpha1.Check{Name: v1alpha1.CheckCoverage, Result: v1alpha1.CheckUnknown, Message: "The scan was cut short: " + text + "."}
	}
	notes := []string{in.Scope.Covered}
	for _, section := range in.Sections {
		notes = append(notes, section.CoverageNote)
	}
	var infoErr, touchErr error
	for _, shard := range in.Scope.Shards {
		infoErr, touchErr = cmp.Or(infoErr, shard.InfoErr), cmp.Or(touchErr, shard.TouchErr)
	}
	notes = append(notes, patternAsPrefix(in), otherDatabases(in.Scope),
		words.Because("Other databases may hold keys", infoErr), words.Because("Reading a large key's length counts as using it", touchErr))
	return v1alpha1.Check{Name: v1alpha1.CheckCoverage, Result: v1alpha1.CheckPassed, Message: words.Join(notes...)}
}

// patternAsPrefix returns a sentence on the first prefix that ends in * and has no keys, or "".
func patternAsPrefix(in Input) string {
	for _, r := range in.Policy.Rules.All {
		if strings.HasSuffix(r.Prefix, "*") && in.Prefixes.KeysUnder(r) == 0 {
			return fmt.Sprintf("No key starts with %s: a prefix is not a pattern, so leave out the *.", in.Policy.RuleName(r))
		}
	}
	return ""
}

// otherDatabases returns a sentence on the databases that hold keys and were left out, or "".
func otherDatabases(scope *facts.Scope) string {
	const named = 16
	var indexes []int
	for _, shard := range scope.Shards {
		for _, db := range shard.Info.DatabasesBesides(scope.Indexes()...) {
			indexes = append(indexes, db.Index)
		}
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	if len(indexes) == 0 {
		return ""
	}
	var names []string
	for _, index := range indexes[:min(len(indexes), named)] {
		names = append(names, "db"+strconv.Itoa(index))
	}
	list := strings.Join(names, ", ")
	if len(indexes) > named {
		list += " and more"
	}
	return "Other databases hold keys and were not scanned: " + list + "."
}
