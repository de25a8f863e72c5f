package history

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	// rejoinWithin is how long after a fault or a stall a mall may still be counting alone.
	rejoinWithin = 5 * time.Second
	// Redis counts in milliseconds, on a clock that may be slewed.
	clockError = 10 * time.Millisecond
)

// checkLimit counts the admitted requests that both began and ended within one period.
func (h *History) checkLimit() (broken []string) {
	admitted := slices.DeleteFunc(slices.Clone(h.Limit.Calls), func(c Call) bool { return c.Status == 0 || c.Status == http.StatusTooManyRequests })
	slices.SortFunc(admitted, func(a, b Call) int { return cmp.Compare(a.Start, b.Start) })
	for i, first := range admitted {
		window := Span{first.Start, first.Start + h.Limit.Per - clockError}
		all, onSameMall := 0, 0
		for _, call := range admitted[i:] {
			if call.Start > window.End {
				break
			}
			if call.End <= window.End {
				all++
				if call.Mall == first.Mall {
					onSameMall++
				}
			}
		}
		lately := Span{window.Start - rejoinWithin, window.End}
		switch {
		case all <= h.Limit.Requests:
		case slices.ContainsFunc(h.Faults, func(f Fault) bool { return f.Forgets && f.overlaps(window) }):
		case onSameMall > h.Limit.Requests:
			broken = append(broken, fmt.Sprintf("limit: mall %d admitted %d requests in the period from %s", first.Mall, onSameMall, first.Start))
		case !slices.ContainsFunc(h.Faults, func(f Fault) bool { return f.overlaps(lately) }) && !slices.ContainsFunc(h.Stalls, lately.overlaps):
			broken = append(broken, fmt.Sprintf("limit: the malls admitted %d requests in the period from %s", all, first.Start))
		}
	}
	return broken
}
