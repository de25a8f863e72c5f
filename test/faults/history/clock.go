package history

import (
	"cmp"
	"slices"
	"time"
)

// clock stands still during its spans, which are sorted by their starts.
type clock []Span

func newClock(stops []Span) clock {
	return slices.SortedFunc(slices.Values(stops), func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
}

// elapsed returns how long the clock ran from one instant to a later one.
func (c clock) elapsed(from, to time.Duration) (ran time.Duration) {
	for _, stop := range c {
		if stop.Start >= to {
			break
		}
		ran += max(stop.Start-from, 0)
		from = max(from, stop.End)
	}
	return ran + max(to-from, 0)
}

// Running returns how much of a span was free of stalls.
func (h *History) Running(s Span) time.Duration { return newClock(h.Stalls).elapsed(s.Start, s.End) }

// afterFailovers returns from, or if later, the end of the last failover that had begun when the call ended.
func (h *History) afterFailovers(from time.Duration, call Call) time.Duration {
	for _, failover := range h.Failovers {
		if failover.Start <= call.End {
			from = max(from, failover.End)
		}
	}
	return from
}
