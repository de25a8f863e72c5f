package phrase

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"k8s.io/apimachinery/pkg/util/duration"
)

// Count writes a number with separators: 1,200.
func Count(n int64) string { return humanize.Comma(n) }

// Plural writes a number of things: 1 key, 1,200 keys.
func Plural(n int64, singular string) string {
	return Count(n) + " " + english.PluralWord(int(n), singular, "")
}

// Bytes writes a size, such as 1.2 MiB, or "-" for one that was not measured.
func Bytes(n int64) string {
	if n <= 0 {
		return "-"
	}
	return humanize.IBytes(uint64(n))
}

// Percent writes a share. It says 0% and 100% only of none and of all.
func Percent(part, whole int64) string {
	share := 100 * float64(part) / float64(whole)
	switch {
	case part <= 0 || whole <= 0:
		return "0%"
	case share < 1:
		return "<1%"
	case share > 99 && part < whole:
		return ">99%"
	}
	return fmt.Sprintf("%.0f%%", share)
}

// Span writes a length of time as kubectl writes an age: 45s, 5m30s, 3h, 2d.
func Span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// Moment writes a time to the second, in UTC.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }
