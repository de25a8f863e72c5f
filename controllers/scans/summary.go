package scans

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

// A summary names the first few keys of each outcome, in at most namesLength, so that all fit in an event.
const (
	namedKeys   = 5
	namesLength = 330
)

// summary says what was scanned, what was changed and what was left.
func (o *outcome) summary() string {
	var parts []string
	switch {
	case o.err != nil:
		parts = append(parts, fmt.Sprintf("The scan stopped early: %.200s.", o.err.Error()))
	case !o.job.isFull():
		parts = append(parts, fmt.Sprintf("Scanned early, because %s keys grew.", english.WordSeries(o.Narrowed, "and")))
	default:
		parts = append(parts, fmt.Sprintf("Scanned %s in %s.", count(o.Keys, "key"), o.Duration))
	}
	if o.DryRun {
		parts = append(parts, fmt.Sprintf("Dry run: would unlink %s and repair %s.", count(o.WouldUnlink, "key"), count(o.WouldRepair, "TTL")))
	}
	if u := &o.unlinks; u.keys > 0 {
		parts = append(parts, fmt.Sprintf("Unlinked %s (%s): %s.", count(u.keys, "key"), humanize.IBytes(uint64(u.bytes)), list(u.firstNames, u.keys)))
	}
	if o.repaired() > 0 {
		parts = append(parts, fmt.Sprintf("Repaired %s.", count(o.repaired(), "TTL")))
	}
	if left := o.unresolved(); len(left) > 0 {
		var names []string
		for _, f := range left[:min(len(left), namedKeys)] {
			names = append(names, fmt.Sprintf("%s (%s, %s)", keyname.Shorten(cmp.Or(f.Key, f.Prefix, f.Node)), f.Kind, f.Outcome))
		}
		parts = append(parts, fmt.Sprintf("Left %s: %s.", count(o.Remaining, "finding"), list(names, o.Remaining)))
	}
	return strings.Join(parts, " ")
}

// unresolved returns the listed key findings that a finished scan left as they were.
func (o *outcome) unresolved() (left []v1alpha1.Finding) {
	if o.err != nil || o.Remaining == 0 {
		return nil
	}
	for _, f := range o.Findings {
		if !f.Kind.IsAdvice() && f.Outcome != v1alpha1.OutcomeUnlinked && f.Outcome != v1alpha1.OutcomeRepaired {
			left = append(left, f)
		}
	}
	return left
}

// list joins the first names of total.
func list(names []string, total int64) string {
	for len(names) > 1 && len(strings.Join(names, ", ")) > namesLength {
		names = names[:len(names)-1]
	}
	text := strings.Join(names, ", ")
	if more := total - int64(len(names)); more > 0 {
		text += " and " + humanize.Comma(more) + " more"
	}
	return text
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}
