package scans

import "sync/atomic"

// inbox carries to a running worker the changes that do not need a new one.
type inbox struct {
	// wakeUp makes the worker probe Redis and ask its triggers at once.
	wakeUp signal
	// requestChanged says that the guard's request annotation has a new value.
	requestChanged signal
	// latestPassword is the Redis password, which may be a token that is replaced every few minutes.
	latestPassword atomic.Pointer[string]
}

func newInbox() *inbox { return &inbox{wakeUp: newSignal(), requestChanged: newSignal()} }

func (i *inbox) password() string { return *i.latestPassword.Load() }

func (i *inbox) setPassword(password string) { i.latestPassword.Store(&password) }

// signal is a notification that waits for its receiver. Several that are sent meanwhile arrive as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
