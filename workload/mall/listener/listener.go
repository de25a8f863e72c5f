// Package listener makes an HTTP server's timeouts nearly free. net/http moves a connection's deadlines
// eight times for each request, and each move changes a timer in the runtime. These connections only note
// the move. They leave the timer alone unless it would fire too late, and go on if it fires too early.
package listener

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// Listen listens on a TCP address. Deadlines on its connections work as they do on any other.
func Listen(address string) (net.Listener, error) {
	inner, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return listener{inner}, nil
}

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: inner, reading: deadline{arm: inner.SetReadDeadline}, writing: deadline{arm: inner.SetWriteDeadline}}, nil
}

type conn struct {
	net.Conn
	reading, writing deadline
}

func (c *conn) Read(p []byte) (n int, err error) {
	for c.reading.begin(err) {
		n, err = c.Conn.Read(p)
		if c.reading.end(); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	return 0, os.ErrDeadlineExceeded
}

func (c *conn) Write(p []byte) (written int, err error) {
	for n := 0; c.writing.begin(err); {
		n, err = c.Conn.Write(p[written:])
		written += n
		if c.writing.end(); !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
	}
	return written, os.ErrDeadlineExceeded
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.reading.set(t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.writing.set(t) }
func (c *conn) SetDeadline(t time.Time) error      { return errors.Join(c.reading.set(t), c.writing.set(t)) }

// CloseWrite lets net/http get a refusal to a client that is still sending.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// deadline is that of one direction. While a call is under way, the timer is armed no later than wanted.
type deadline struct {
	arm func(time.Time) error

	mu            sync.Mutex
	wanted, armed time.Time
	calls         int
}

func (d *deadline) set(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted = t; d.calls > 0 && d.armedTooLate() {
		d.armed = t
		return d.arm(t)
	}
	return nil
}

// begin reports whether there is time for a call. timeout is the error of the attempt before, if there was one.
func (d *deadline) begin(timeout error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if timeout != nil || d.armedTooLate() {
		if !d.wanted.IsZero() && time.Until(d.wanted) <= 0 {
			return false
		}
		d.armed = d.wanted
		_ = d.arm(d.wanted) // It fails only on a closed connection, and then so does the call.
	}
	d.calls++
	return true
}

func (d *deadline) end() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls--
}

func (d *deadline) armedTooLate() bool {
	return !d.wanted.IsZero() && (d.armed.IsZero() || d.wanted.Before(d.armed))
}
