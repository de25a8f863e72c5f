package redisconn

import (
	"cmp"
	"context"
	"net"
	"sync"
	"syscall"

	"github.com/redis/go-redis/v9"
)

const (
	// defaultBuffer is the size of each of go-redis's two buffers for a connection, unless it is told another.
	defaultBuffer = 32 << 10
	// connectionCost is about what a connection takes besides those buffers.
	connectionCost = 8 << 10
)

// limitReplies makes a client's connections refuse a reply that breaks a limit, or for which the
// settings' Account has no room.
func (s Settings) limitReplies(options *redis.Options) {
	dial := options.Dialer
	overhead := connectionCost + cmp.Or(options.ReadBufferSize, defaultBuffer) + cmp.Or(options.WriteBufferSize, defaultBuffer)
	options.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		limited := &limitedConn{Conn: conn, account: s.Account, overhead: overhead}
		limited.detach = s.Account.onStop(func() { conn.Close() })
		if socket, plain := conn.(syscall.Conn); plain {
			return limitedSocket{limited, socket}, nil
		}
		return limited, nil
	}
}

// limitedConn shows each piece of a reply to a replyMeter before go-redis sees it.
type limitedConn struct {
	net.Conn
	account  *Account
	overhead int
	detach   func() bool

	// lock is for Close, which may be called during a Read.
	lock    sync.Mutex
	meter   replyMeter
	charged int
	err     error
}

// limitedSocket keeps the access to the socket by which go-redis tells that a server has closed an idle connection.
type limitedSocket struct {
	*limitedConn
	socket syscall.Conn
}

func (s limitedSocket) SyscallConn() (syscall.RawConn, error) { return s.socket.SyscallConn() }

func (c *limitedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.err == nil {
		c.err = c.admit(p[:n])
	}
	if c.err != nil {
		c.Conn.Close()
		return 0, c.err
	}
	return n, err
}

func (c *limitedConn) admit(piece []byte) error {
	if err := c.meter.add(piece); err != nil {
		return err
	}
	more, kept := c.overhead+c.meter.cost-c.charged, c.meter.kept
	c.charged, c.meter.kept = c.charged+more, 0
	return c.account.charge(more, kept)
}

// Write starts the count afresh: go-redis sends a whole pipeline, and reads all its replies, before the next.
func (c *limitedConn) Write(p []byte) (int, error) {
	c.lock.Lock()
	c.meter.cost = 0
	c.lock.Unlock()
	return c.Conn.Write(p)
}

func (c *limitedConn) Close() error {
	c.detach()
	c.lock.Lock()
	c.account.release(c.charged)
	c.charged, c.err = 0, cmp.Or(c.err, net.ErrClosed)
	c.lock.Unlock()
	return c.Conn.Close()
}
