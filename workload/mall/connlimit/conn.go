package connlimit

import (
	"bytes"
	"net"
	"sync/atomic"
	"syscall"
)

// conn is a connection that knows whether the server is waiting for its client. A request that arrives in
// one piece takes no lock.
type conn struct {
	net.Conn
	listener *listener

	// waitingSince is when the server began to wait for the client, or 0 while it serves a request.
	waitingSince atomic.Int64
	// received estimates the memory taken by the part of a request that has been read. charged says whether the
	// listener counts it against Limits.UnfinishedBytes.
	received atomic.Int64
	charged  atomic.Bool
}

func (c *conn) Read(p []byte) (int, error) {
	if received := c.received.Load(); received > 0 && c.waitingSince.Load() != 0 && !c.hasInput() {
		c.charged.Store(true)
		c.listener.charge(c, max(received, minCharge))
	}
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n + lineCharge*bytes.Count(p[:n], []byte{'\n'})))
	return n, err
}

// hasInput reports whether bytes have arrived that the server has yet to read. It reads a request 4 KiB at a time,
// so a longer one can be whole although only a part of it has been read.
func (c *conn) hasInput() (waiting bool) {
	socket, ok := c.Conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		n, _, _ := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		waiting = n > 0
	})
	return waiting && err == nil
}

// Write counts as waiting, since a client that does not read can make it last.
func (c *conn) Write(p []byte) (int, error) {
	if c.waitingSince.Load() == 0 {
		c.waitingSince.Store(clock())
		defer c.waitingSince.Store(0)
	}
	return c.Conn.Write(p)
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *conn) Close() error {
	c.listener.mu.Lock()
	c.listener.remove(c)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}

// beginServing notes that a whole request has arrived.
func (c *conn) beginServing() {
	c.received.Store(0)
	if c.charged.Load() {
		c.charged.Store(false)
		c.listener.charge(c, 0)
	}
	c.waitingSince.Store(0)
}

func (c *conn) endServing() { c.waitingSince.Store(clock()) }
