package measure

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
)

// Target is the range in which a figure or a ratio should lie. The zero value is no target.
type Target struct{ low, high *float64 }

// AtLeast is met by low and more.
func AtLeast(low float64) Target { return Target{low: &low} }

// AtMost is met by high and less.
func AtMost(high float64) Target { return Target{high: &high} }

// Between is met from low to high.
func Between(low, high float64) Target { return Target{&low, &high} }

// judge returns the cells for the target and the verdict.
func (t Target) judge(value float64, unit string) (target, verdict string) {
	switch {
	case t.low != nil && t.high != nil:
		target = format(*t.low, "") + " to " + format(*t.high, unit)
	case t.low != nil:
		target = "≥ " + format(*t.low, unit)
	case t.high != nil:
		target = "≤ " + format(*t.high, unit)
	default:
		return "", ""
	}
	if (t.low == nil || value >= *t.low) && (t.high == nil || value <= *t.high) {
		return target, "met"
	}
	return target, "**missed**"
}

// Table gathers rows, and is printed when its benchmark ends.
type Table struct{ rows []string }

// NewTable starts a table. The title says what is measured on what.
func NewTable(b *testing.B, title string) *Table {
	t, machine := &Table{}, describeMachine(b)
	b.ReportMetric(0, "ns/op") // The duration of a whole benchmark means nothing.
	b.Cleanup(func() {
		if len(t.rows) > 0 {
			fmt.Printf("\n### %s\n\n%s. Medians of %d rounds.\n\n", title, machine, *rounds)
			fmt.Printf("| Measure | CacheGuard | Compared with | Ratio | Target | Result |\n|---|---|---|---|---|---|\n%s\n\n", strings.Join(t.rows, "\n"))
		}
	})
	return t
}

// Figure adds a figure of ours that stands alone.
func (t *Table) Figure(measure, unit string, ours float64, target Target) {
	wanted, verdict := target.judge(ours, unit)
	t.add(measure, format(ours, unit), "", "", wanted, verdict)
}

// Ratio adds a comparison whose target applies to ours divided by theirs.
func (t *Table) Ratio(measure, unit string, ours float64, peer string, theirs float64, target Target) {
	wanted, verdict := target.judge(ours/theirs, "×")
	t.add(measure, format(ours, unit), peer+": "+format(theirs, unit), format(ours/theirs, "×"), wanted, verdict)
}

// Speedup adds a comparison of times, whose target applies to theirs divided by ours.
func (t *Table) Speedup(measure, unit string, ours float64, peer string, theirs float64, target Target) {
	wanted, verdict := target.judge(theirs/ours, "×")
	t.add(measure, format(ours, unit), peer+": "+format(theirs, unit), format(theirs/ours, "×")+" faster", wanted, verdict)
}

func (t *Table) add(cells ...string) { t.rows = append(t.rows, "| "+strings.Join(cells, " | ")+" |") }

// format keeps three significant digits.
func format(value float64, unit string) string {
	if !math.IsInf(value, 0) && !math.IsNaN(value) {
		value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	}
	if unit != "" && unit != "×" && unit != "%" {
		unit = " " + unit
	}
	return humanize.Commaf(value) + unit
}
