// Package expiry counts when keys are due, finds the cliffs, and picks times that make no new one.
package expiry

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// Keys are counted by the half second and judged by the second, so that a burst of writes is seen whole
	// even if it straddles the tick of a second.
	tick       = time.Second / 2
	halfMinute = int64(30 * time.Second / tick)

	// A cliff is a second with at least this many keys due, at this many times the surrounding minute's rate.
	cliffKeys, cliffRatio = 1000, 10
	// New times stay this far below those marks.
	safeKeys, safeRatio = 800, 8
)

// Calendar counts the keys that are due in each half second. It takes up to 190 KiB for each day of its horizon.
type Calendar struct {
	start   time.Time
	horizon time.Duration
	pages   map[int64]*page
}

// NewCalendar returns a calendar for the keys due within the horizon from start.
func NewCalendar(start time.Time, horizon time.Duration) *Calendar {
	return &Calendar{start: start.Truncate(time.Second), horizon: horizon, pages: map[int64]*page{}}
}

// Add counts a key, unless it is due beyond the horizon, and returns how many are due in its half second.
func (c *Calendar) Add(due time.Time) int64 {
	if due.Sub(c.start) >= c.horizon {
		return 0
	}
	c.add(due)
	return c.count(c.tickOf(due))
}

// Remove takes back a key that was added or placed. Two readings of one due time can fall on either side of
// a tick, so a key that its own half second does not hold is taken from the fuller one beside it.
func (c *Calendar) Remove(due time.Time) {
	t := c.tickOf(due)
	switch {
	case c.count(t) > 0:
	case c.count(t-1) > c.count(t+1):
		t--
	default:
		t++
	}
	if c.count(t) > 0 {
		c.pages[t/ticksInPage].remove(uint16(t % ticksInPage))
	}
}

// Place picks a random time in a range, and counts a key there. It fails if that would make a cliff.
func (c *Calendar) Place(earliest, latest time.Time) (time.Time, bool) {
	span := latest.Sub(earliest)
	for range 4 {
		due := earliest.Add(rand.N(span + 1))
		if span >= time.Minute {
			c.Add(due) // An even spread over a minute cannot stand out from that minute.
			return due, true
		}
		if t := c.tickOf(due); !c.steep(t-1, safeKeys, safeRatio) && !c.steep(t, safeKeys, safeRatio) {
			c.add(due)
			return due, true
		}
	}
	return time.Time{}, false
}

// Cliff is a moment at which many keys expire together.
type Cliff struct {
	From, To time.Time
	Keys     int64
}

// Holds reports whether a key that is due at a given time is on the cliff.
func (c Cliff) Holds(due time.Time) bool { return !due.Before(c.From) && due.Before(c.To) }

// Cliffs returns the cliffs in order of time.
func (c *Calendar) Cliffs() []Cliff {
	var cliffs []Cliff
	for _, number := range slices.Sorted(maps.Keys(c.pages)) {
		for _, offset := range c.pages[number].ticks() {
			t := number*ticksInPage + int64(offset)
			if !c.steep(t-1, cliffKeys, cliffRatio) && !c.steep(t, cliffKeys, cliffRatio) {
				continue
			}
			if n := len(cliffs); n == 0 || !cliffs[n-1].To.Equal(c.timeOf(t)) {
				cliffs = append(cliffs, Cliff{From: c.timeOf(t)})
			}
			last := &cliffs[len(cliffs)-1]
			last.To, last.Keys = c.timeOf(t+1), last.Keys+c.count(t)
		}
	}
	return cliffs
}

// Stands reports whether any part of a cliff still is one.
func (c *Calendar) Stands(cliff Cliff) bool {
	for t := c.tickOf(cliff.From) - 1; t < c.tickOf(cliff.To); t++ {
		if c.steep(t, cliffKeys, cliffRatio) {
			return true
		}
	}
	return false
}

// steep reports whether the second that starts at a tick has that many keys, at that ratio to its minute.
func (c *Calendar) steep(t, keys, ratio int64) bool {
	second := c.count(t) + c.count(t+1)
	if second < keys {
		return false
	}
	var around int64
	for i := int64(1); i <= halfMinute; i++ {
		around += c.count(t-i) + c.count(t+1+i)
	}
	return second*60 >= around*ratio
}

func (c *Calendar) count(t int64) int64 {
	if page := c.pages[t/ticksInPage]; page != nil && t >= 0 {
		return page.count(uint16(t % ticksInPage))
	}
	return 0
}

func (c *Calendar) add(due time.Time) {
	t := c.tickOf(due)
	p := c.pages[t/ticksInPage]
	if p == nil {
		p = &page{}
		c.pages[t/ticksInPage] = p
	}
	p.add(uint16(t % ticksInPage))
}

func (c *Calendar) tickOf(due time.Time) int64 { return max(int64(due.Sub(c.start)/tick), 0) }

func (c *Calendar) timeOf(t int64) time.Time { return c.start.Add(time.Duration(t) * tick) }
