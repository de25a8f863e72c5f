// Package progress tells whoever started a scan how far it has come.
package progress

import "sync"

// Phase is a stage of a scan.
type Phase string

// The phases in which keys are read. Each action adds its own.
const (
	Sampling Phase = "Sampling traffic"
	Listing  Phase = "Looking for queues"
	Walking  Phase = "Scanning keys"
)

// Progress says how far a phase has come, in keys.
type Progress struct {
	Phase Phase
	// Total is an estimate that Done can pass, or 0 if there is none.
	Done, Total int64
}

// Tracker sums the progress of many goroutines.
type Tracker struct {
	// OnChange, if set, is told of every step, one at a time.
	OnChange func(Progress)

	mu      sync.Mutex
	current Progress
}

// Begin starts a phase.
func (t *Tracker) Begin(phase Phase, total int64) {
	t.update(func(p *Progress) { *p = Progress{Phase: phase, Total: total} })
}

// Advance counts keys that have been dealt with.
func (t *Tracker) Advance(keys int) { t.update(func(p *Progress) { p.Done += int64(keys) }) }

func (t *Tracker) update(change func(*Progress)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.current)
	if t.OnChange != nil {
		t.OnChange(t.current)
	}
}
