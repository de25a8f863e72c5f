package phrase

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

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
