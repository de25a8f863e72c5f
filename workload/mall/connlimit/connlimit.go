// Package connlimit bounds the memory that slow and idle clients hold in an HTTP server. Past a limit it closes
// their connections, and never one whose request is being served, so they cannot keep other clients out.
package connlimit

import (
	"net"
	"sync"
	"time"
)

// Limits say what the clients of one port may hold. Each is required.
type Limits struct {
	// Connections is the most open connections. One more closes the one that has kept the server waiting longest.
	Connections int
	// UnfinishedBytes is the most bytes of requests that have arrived only in part. Past it, the connection with
	// the largest such request is closed. Each counts 100 bytes more for each line, and at least 4 KiB.
	UnfinishedBytes int64
	// BodyBytes is the largest body that the handler takes. It is given one byte more of a longer one.
	BodyBytes int64
}

const (
	// minCharge estimates the memory of a connection's buffers.
	minCharge = 4 << 10
	// lineCharge estimates the memory that a header takes besides its text.
	lineCharge = 100
	// gracePeriod is how long a client has to send a request before its connection can make room for another.
	gracePeriod = 250 * time.Millisecond
)

var origin = time.Now()

// clock reads the monotonic clock, and is never 0.
func clock() int64 { return int64(time.Since(origin)) + 1 }

type listener struct {
	net.Listener
	limits Limits

	mu sync.Mutex
	// charges holds each open connection, with the bytes of its unfinished request. charged is their sum.
	charges map[*conn]int64
	charged int64
	closed  bool
}

// Accept waits for a connection, and then for room.
func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, listener: l}
	for {
		if admitted := l.admit(c); admitted {
			return c, nil
		}
		time.Sleep(gracePeriod / 25)
	}
}

func (l *listener) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	return l.Listener.Close()
}

// admit adds a new connection, unless there is no room and none can be made.
func (l *listener) admit(c *conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.charges) >= l.limits.Connections && !l.closed {
		slowest := l.slowest()
		if slowest == nil {
			return false
		}
		l.evict(slowest)
	}
	c.waitingSince.Store(clock())
	l.charges[c] = 0
	return true
}

// slowest returns the connection that has kept the server waiting longest, if that is longer than gracePeriod.
func (l *listener) slowest() (slowest *conn) {
	earliest := clock() - int64(gracePeriod)
	for c := range l.charges {
		if since := c.waitingSince.Load(); since != 0 && since < earliest {
			slowest, earliest = c, since
		}
	}
	return slowest
}

// largest returns the connection with the highest charge, and of several the one that has waited longest.
func (l *listener) largest() (largest *conn) {
	var most, earliest int64
	for c, charge := range l.charges {
		if since := c.waitingSince.Load(); charge > most || charge == most && since < earliest {
			largest, most, earliest = c, charge, since
		}
	}
	return largest
}

// charge sets the bytes of a connection's unfinished request, and closes connections until all such bytes fit.
func (l *listener) charge(c *conn, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if former, open := l.charges[c]; open {
		l.charges[c], l.charged = bytes, l.charged+bytes-former
	}
	for l.charged > l.limits.UnfinishedBytes {
		l.evict(l.largest())
	}
}

// evict closes a connection. The server notices that in its read or write.
func (l *listener) evict(c *conn) {
	l.remove(c)
	c.Conn.Close()
}

func (l *listener) remove(c *conn) {
	l.charged -= l.charges[c]
	delete(l.charges, c)
}
