// Package server connects to each master of a Redis, learns what it can do, and paces what is sent to it.
package server

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// Node is one server.
type Node struct {
	*facts.Shard
	Settings redisconn.Settings
	// Reader leaves idle times and LFU counters alone where it can, and is closed when the scan is cancelled.
	Reader *redis.Client
	// Writer is an ordinary client: a write from a no-touch one can crash some servers.
	Writer *redis.Client

	// Prepare sets the rest, and the Shard's Config and TouchErr.
	pacing
	// Keys is the size of the database, or 0 if the server would not say.
	Keys                 int64
	ListsMayBeCompressed bool

	identified, noTouch  atomic.Bool
	runID, replicationID string
	cluster              bool
	slots                string
}

func newNode(settings redisconn.Settings, address string, tunes []redisconn.Tune) *Node {
	n := &Node{Shard: &facts.Shard{Address: address}, Settings: settings}
	tune := func(options *redis.UniversalOptions) {
		options.Protocol, options.MaxRetries = 2, -1
		options.PipelinePoolSize = -1 // Connections of their own for pipelines would take 256 KiB each.
		options.ConnMaxIdleTime = -1  // The token that opened a connection may be too old to open another.
		options.OnConnect = n.checkConnection
		for _, more := range tunes {
			more(options)
		}
	}
	reading := func(options *redis.UniversalOptions) {
		options.PoolSize, options.OnConnect = 8, n.setUpReading
	}
	n.Reader, n.Writer = settings.Node(address, tune, reading), settings.Node(address, tune)
	return n
}

// setUpReading runs on each new connection of the Reader.
func (n *Node) setUpReading(ctx context.Context, conn *redis.Conn) error {
	if n.noTouch.Load() {
		if err := conn.Do(ctx, "CLIENT", "NO-TOUCH", "ON").Err(); Fatal(err) {
			return err
		}
	}
	return n.checkConnection(ctx, conn)
}

// Prepare learns what a scan needs to know, and sets its share of the server's main thread. It is the Reader's first use.
func (n *Node) Prepare(ctx context.Context, pacers *pace.Set, share float64) error {
	err := n.Settings.CheckRunID(n.runID)
	if err != nil {
		return err
	}
	if n.slots, err = n.ownSlots(ctx); err != nil {
		return err
	}
	// The Reader has one connection so far. Later ones repeat the command if it works.
	if _, err = As[string](n.Try(ctx, "CLIENT", "NO-TOUCH", "ON")); Refused(err) {
		n.TouchErr = Refusal("CLIENT NO-TOUCH", err)
	} else if err != nil {
		return err
	}
	n.noTouch.Store(n.TouchErr == nil)
	if n.Keys, err = As[int64](n.Try(ctx, "DBSIZE")); Fatal(err) {
		return err
	}
	if err := n.readConfig(ctx); err != nil {
		return err
	}
	n.ListsMayBeCompressed = n.Config["list-compress-depth"] != "0"
	return n.startPacing(ctx, pacers, share)
}

// readConfig asks for each setting alone, since a service may show some and refuse or leave out the others.
func (n *Node) readConfig(ctx context.Context) error {
	n.Config = map[string]string{}
	for _, name := range []string{"list-compress-depth", "slowlog-log-slower-than", "lazyfree-lazy-expire", "save"} {
		reply, err := n.Try(ctx, "CONFIG", "GET", name)
		switch value, shown := Pairs[string](reply)[name]; {
		case Fatal(err):
			return err
		case shown:
			n.Config[name] = value
		case Refused(err):
			n.ConfigErr = cmp.Or(n.ConfigErr, Refusal("CONFIG GET", err))
			if redis.IsPermissionError(err) || redis.HasErrorPrefix(err, "unknown") {
				return nil // The command itself is blocked.
			}
		default:
			n.ConfigErr = cmp.Or(n.ConfigErr, fmt.Errorf("CONFIG GET does not show %s", name))
		}
	}
	return nil
}
