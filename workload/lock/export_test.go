package lock

import "github.com/jonboulle/clockwork"

// WithClock has the locker count its leases on another clock. Its waits for a server stay in real time.
func (l *Locker) WithClock(clock clockwork.Clock) *Locker {
	l.clock = clock
	return l
}
