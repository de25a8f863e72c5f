package pace

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// A scan stops counting towards the split of a share this long after it last waited for its pace. So one
	// that has ended, or whose replies have stalled, leaves its part to the others.
	activeFor = 200 * time.Millisecond
	// The longest that Alone waits for other scans: two of the longest hotKeys.window, and a margin.
	maxWaitAlone = 150 * time.Second
)

// Set holds what the scans of one process have in common. The zero value is ready to use, by many goroutines.
//
// Scans of one server that have the same share split it evenly. Scans with different shares each keep their
// own. A server chooses its identity and can claim another's, so no scan is ever charged for another's work:
// all that they learn of each other is their number.
type Set struct {
	mu     sync.Mutex
	groups map[group]map[*Pacer]activity
	// running has a channel for each server on which Alone is running work. It is closed when the work ends.
	running map[string]chan struct{}
}

// group names the scans that split one share.
type group struct {
	server string
	share  float64
}

// activity is how many goroutines of a scan are waiting for their pace, and when one last was.
type activity struct {
	waiting int
	last    time.Time
}

// NewPacer returns the Pacer for one scan of the server with the given identity. The share is above 0, and at most 1.
func (s *Set) NewPacer(server string, share float64) *Pacer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.groups == nil {
		s.groups, s.running = map[group]map[*Pacer]activity{}, map[string]chan struct{}{}
	}
	for key, scans := range s.groups {
		dropInactive(scans)
		if len(scans) == 0 {
			delete(s.groups, key)
		}
	}
	return &Pacer{set: s, server: server, share: share}
}

// startWaiting and stopWaiting return the number of scans that split p's share, with p.
func (s *Set) startWaiting(p *Pacer) int { return s.addWaiting(p, 1) }
func (s *Set) stopWaiting(p *Pacer) int  { return s.addWaiting(p, -1) }

func (s *Set) addWaiting(p *Pacer, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := group{p.server, p.share}
	if s.groups[key] == nil {
		s.groups[key] = map[*Pacer]activity{}
	}
	scans := s.groups[key]
	dropInactive(scans)
	scans[p] = activity{waiting: scans[p].waiting + change, last: time.Now()}
	return len(scans)
}

func dropInactive(scans map[*Pacer]activity) {
	cutoff := time.Now().Add(-activeFor)
	maps.DeleteFunc(scans, func(_ *Pacer, a activity) bool { return a.waiting == 0 && a.last.Before(cutoff) })
}

// Alone runs work that the server allows one client at a time, after any other scan's has ended. If that
// takes too long it runs the work anyway, and a server that is really still occupied refuses it.
func (p *Pacer) Alone(ctx context.Context, work func() error) error {
	timeout := time.After(maxWaitAlone)
	for {
		ended, claimed := p.set.claim(p.server)
		if claimed {
			defer p.set.release(p.server)
			return work()
		}
		select {
		case <-ended:
		case <-timeout:
			return work()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// claim marks a server as occupied. If it already is, it returns a channel that is closed when that ends.
func (s *Set) claim(server string) (ended <-chan struct{}, claimed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[server] != nil {
		return s.running[server], false
	}
	s.running[server] = make(chan struct{})
	return nil, true
}

func (s *Set) release(server string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.running[server])
	delete(s.running, server)
}
