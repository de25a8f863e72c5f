// Package pace keeps scans within a share of a Redis server's main thread.
//
// The cost of a round trip is first taken to be its duration less the network's. That is too high, since
// it includes the client's own work, so it is scaled down whenever the server's CPU clock shows that the
// whole main thread did less. On a busy server it is not scaled and includes queueing: scans slow down.
package pace

import (
	"context"
	"sync"
	"time"
)

const (
	// Timers fire late. This much lost time may be made up.
	slack = 2 * time.Millisecond
	// A longer wait is a stall of the network or of either process, and not work that a scan caused.
	maxCost = 100 * time.Millisecond
	// How often the server's CPU clock is read.
	calibrationPeriod = 200 * time.Millisecond
	minScale          = 0.02
	// A Set forgets a server after this long without a round trip.
	maxIdle = time.Hour
)

// Set holds one Pacer for each server. The zero value is ready to use, by many goroutines.
type Set struct {
	mu     sync.Mutex
	pacers map[string]*Pacer
}

// For returns the Pacer of the server with the given identity.
func (s *Set) For(id string) *Pacer {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other, pacer := range s.pacers {
		if other != id && pacer.idle() {
			delete(s.pacers, other)
		}
	}
	if s.pacers == nil {
		s.pacers = map[string]*Pacer{}
	}
	if s.pacers[id] == nil {
		s.pacers[id] = &Pacer{scale: 1, next: time.Now(), turn: make(chan struct{}, 1)}
	}
	return s.pacers[id]
}

// Pacer spaces out the round trips of every scan of one server.
type Pacer struct {
	turn chan struct{}

	mu      sync.Mutex
	next    time.Time     // when the next round trip may start
	typical time.Duration // the recent cost of one
	scale   float64

	calibrated time.Time
	cpu        time.Duration // the server's clock at that time
	waited     time.Duration // unscaled costs since then
}

// Do waits for its turn, runs one round trip, and returns its cost to the server. The share is from 0 to
// 1, where 1 never waits. The round trip returns how long it took, less the network's latency.
func (p *Pacer) Do(ctx context.Context, share float64, roundTrip func() time.Duration) (time.Duration, error) {
	// Booking a typical cost first keeps concurrent callers from all starting at once.
	start, booked := p.book(share)
	if err := Sleep(ctx, time.Until(start)); err != nil {
		return 0, err
	}
	return p.settle(share, booked, min(max(roundTrip(), 0), maxCost)), nil
}

func (p *Pacer) book(share float64) (start time.Time, booked time.Duration) {
	if share >= 1 {
		return time.Time{}, 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	start = time.Now().Add(-slack)
	if p.next.After(start) {
		start = p.next
	}
	p.next = start.Add(time.Duration(float64(p.typical) / share))
	return start, p.typical
}

func (p *Pacer) settle(share float64, booked, waited time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waited += waited
	cost := time.Duration(float64(waited) * p.scale)
	if share < 1 {
		p.typical += (cost - p.typical) / 8
		p.next = p.next.Add(time.Duration(float64(cost-booked) / share))
	}
	return cost
}

// Calibrate reads the CPU time of the server's main thread, if that is due, and corrects later costs by
// it. The clock returns 0 if it cannot tell.
func (p *Pacer) Calibrate(clock func() time.Duration) {
	p.mu.Lock()
	age := time.Since(p.calibrated)
	if age < calibrationPeriod {
		p.mu.Unlock()
		return
	}
	p.calibrated = time.Now()
	p.mu.Unlock()

	cpu := clock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cpu > 0 && cpu > p.cpu && p.waited > 0 {
		p.scale = (p.scale + min(max(float64(cpu-p.cpu)/float64(p.waited), minScale), 1)) / 2
	}
	p.cpu, p.waited = cpu, 0
}

// Alone runs work that the server allows one client at a time, after any other scan's has ended.
func (p *Pacer) Alone(ctx context.Context, work func() error) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Pacer) idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.next) > maxIdle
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
