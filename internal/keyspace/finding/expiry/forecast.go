package expiry

import (
	"maps"
	"slices"
	"time"
)

const maxPoints = 240

// Point counts the keys that expire in one step of a forecast.
type Point struct {
	// Time is the start of the step, and Seconds its length.
	Time    time.Time `json:"time"`
	Seconds int64     `json:"seconds"`
	Keys    int64     `json:"keys"`
	// Peak is the most keys due in one second of the step, and PeakTime when the first such second starts.
	Peak     int64     `json:"peak"`
	PeakTime time.Time `json:"peakTime,omitzero"`
}

// Forecast sums calendars that have one start into at most 240 equal steps, up to the last key that is due.
func Forecast(calendars []*Calendar) []Point {
	last, used := int64(-1), map[int64]bool{}
	for _, c := range calendars {
		for number, page := range c.pages {
			used[number] = true
			for _, offset := range page.ticks() {
				last = max(last, number*ticksInPage+int64(offset))
			}
		}
	}
	if last < 0 {
		return nil
	}
	step := last/2/maxPoints + 1
	points := make([]Point, last/2/step+1)
	for i := range points {
		points[i] = Point{Time: calendars[0].timeOf(2 * step * int64(i)).UTC(), Seconds: step}
	}
	sum := func(t int64) (keys int64) {
		for _, c := range calendars {
			keys += c.count(t)
		}
		return keys
	}
	for _, number := range slices.Sorted(maps.Keys(used)) {
		for t := number * ticksInPage; t <= min((number+1)*ticksInPage-1, last); t++ {
			if keys := sum(t); keys > 0 {
				point := &points[t/2/step]
				point.Keys += keys
				if second := keys + sum(t+1); second > point.Peak {
					point.Peak, point.PeakTime = second, calendars[0].timeOf(t).UTC()
				}
			}
		}
	}
	return points
}
