// Package pace keeps scans within a share of a Redis server's main thread.
//
// After each round trip a scan rests for as long as makes the round trip's cost its share of the time. The
// cost comes from the server's own CPU clock, so time spent waiting behind other clients, on the network or
// for a busy machine is not part of it.
package pace

import (
	"context"
	"sync"
	"time"
)

const (
	// Time that a scan loses, to late timers or behind other clients, is made up: as much as maxBacklog of it,
	// at catchUpSpeed times the pace.
	maxBacklog   = 250 * time.Millisecond
	catchUpSpeed = 2
	// A timer may fire this late without slowing the catching up.
	timerSlack = 2 * time.Millisecond
)

// Pacer spaces out the round trips of one scan of one server. Many goroutines may use it.
type Pacer struct {
	set    *Set
	server string
	share  float64

	mu       sync.Mutex
	meter    meter
	typical  time.Duration // the recent cost of a round trip
	due      time.Time     // when the next one is due
	earliest time.Time     // when it may start, if it is overdue
}

// Share returns the part of the main thread that the scan may use. A scan with a share of 1 never waits.
func (p *Pacer) Share() float64 { return p.share }

// Do waits for its turn, runs one round trip, and returns its cost to the server.
func (p *Pacer) Do(ctx context.Context, roundTrip func() Timing) (time.Duration, error) {
	if p.share >= 1 {
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		return roundTrip().estimate(), nil
	}
	scans := p.set.startWaiting(p)
	start, reserved := p.reserve(scans)
	err := Sleep(ctx, time.Until(start))
	scans = p.set.stopWaiting(p)
	if err != nil {
		return 0, err
	}
	return p.correct(roundTrip(), reserved, scans), nil
}

// reserve returns when a round trip may start. It reserves the rest for a typical one at once, which keeps
// concurrent callers from all starting together.
func (p *Pacer) reserve(scans int) (start time.Time, reserved time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.due.IsZero() {
		p.due = now
	}
	p.due = later(p.due, now.Add(-maxBacklog))
	p.earliest = later(p.earliest, now.Add(-timerSlack))
	start = later(p.due, p.earliest)
	reserved = p.restAfter(p.typical, scans)
	p.due, p.earliest = p.due.Add(reserved), start.Add(reserved/catchUpSpeed)
	return start, reserved
}

// correct replaces the rest that was reserved with the one that the round trip called for, and returns its cost.
func (p *Pacer) correct(timing Timing, reserved time.Duration, scans int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	cost := p.meter.cost(timing)
	// One costly request says little about the next.
	p.typical += (min(cost, 2*p.typical+time.Millisecond) - p.typical) / 8
	more := p.restAfter(cost, scans) - reserved
	p.due, p.earliest = p.due.Add(more), p.earliest.Add(more/catchUpSpeed)
	return cost
}

// restAfter returns the time of which a cost is this scan's part, when that many scans split its share.
func (p *Pacer) restAfter(cost time.Duration, scans int) time.Duration {
	return time.Duration(float64(cost) * float64(scans) / (p.share * p.meter.headroom()))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Sleep waits for the given time, and returns the context's cause if that ends first or has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
