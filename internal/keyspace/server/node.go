// Package server connects to each master of a Redis, learns what it can do, and paces what is sent to it.
package server

import (
	"context"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/pace"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// Node is one server.
type Node struct {
	Identity
	Engine
	Settings redisconn.Settings
	// Reader leaves idle times and LFU counters alone where it can, and is closed when the scan is cancelled.
	Reader *redis.Client
	// Writer is an ordinary client: a write from a no-touch one can crash some servers.
	Writer *redis.Client

	// Info is the server's INFO at the start or at the last Verify, or empty, with InfoErr saying why.
	Info    Info
	InfoErr error

	// Prepare sets the rest.
	pacing
	// Keys is the size of the database, or 0 if the server would not say.
	Keys int64
	// Config holds those of the settings that scans depend on which the server would tell.
	Config               map[string]string
	ConfigErr            error
	ListsMayBeCompressed bool
	// TouchErr is why reading lengths counts as using a key, if it does.
	TouchErr error

	identified atomic.Bool
	cluster    bool
	slots      string
}

func newNode(settings redisconn.Settings, address string, tunes []redisconn.Tune) *Node {
	n := &Node{Identity: Identity{Address: address}, Settings: settings}
	tune := func(options *redis.UniversalOptions) {
		options.Protocol, options.MaxRetries = 2, -1
		options.PipelinePoolSize = -1 // Connections of their own for pipelines would take 256 KiB each.
		options.OnConnect = n.checkConnection
		for _, more := range tunes {
			more(options)
		}
	}
	noTouch := func(options *redis.UniversalOptions) {
		options.PoolSize = 8
		options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
			if err := conn.Do(ctx, "CLIENT", "NO-TOUCH", "ON").Err(); Fatal(err) {
				return err
			}
			return n.checkConnection(ctx, conn)
		}
	}
	n.Reader, n.Writer = settings.Node(address, tune, noTouch), settings.Node(address, tune)
	return n
}

// Prepare learns what a scan needs to know, and sets its share of the server's main thread.
func (n *Node) Prepare(ctx context.Context, pacers *pace.Set, share float64) error {
	var err error
	if n.slots, err = n.ownSlots(ctx); err != nil {
		return err
	}
	if err = n.Reader.Do(ctx, "CLIENT", "NO-TOUCH", "ON").Err(); Refused(err) {
		n.TouchErr = Refusal("CLIENT NO-TOUCH", err)
	} else if err != nil {
		return err
	}
	if n.Keys, err = n.Reader.DBSize(ctx).Result(); Fatal(err) {
		return err
	}
	n.Config = map[string]string{}
	for _, name := range []string{"lazyfree-lazy-expire", "list-compress-depth", "save", "slowlog-log-slower-than"} {
		reply, err := n.Reader.ConfigGet(ctx, name).Result()
		if Refused(err) {
			n.ConfigErr = Refusal("CONFIG GET", err)
			break
		} else if err != nil {
			return err
		}
		if value, known := reply[name]; known {
			n.Config[name] = value
		}
	}
	n.ListsMayBeCompressed = n.Config["list-compress-depth"] != "0"
	return n.startPacing(ctx, pacers, share)
}

// LazyExpiry reports whether the server is known to free expired keys in the background.
func (n *Node) LazyExpiry() bool { return n.Config["lazyfree-lazy-expire"] == "yes" }
