// Package server connects to each master of a Redis, learns what it can do, and paces what is sent to it.
package server

import (
	"cmp"
	"context"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/keyspace/pace"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// Identity says which server an address leads to.
type Identity struct {
	// ID is the server's run_id, the same under every address. Where INFO is blocked it is the address.
	ID      string `json:"id"`
	Address string `json:"address"`
	// Version is such as "redis 8.8.0" or "valkey 9.1.0".
	Version string `json:"version,omitempty"`
	Replica bool   `json:"replica,omitempty"`
}

// Node is one server.
type Node struct {
	Identity
	Settings redisconn.Settings
	// Reader leaves idle times and LFU counters alone where it can, and is closed when the scan is cancelled.
	Reader *redis.Client
	// Writer is an ordinary client: a write from a no-touch one can crash some servers.
	Writer *redis.Client

	// Info is the server's INFO at the start, or empty, with InfoErr saying why.
	Info    Info
	InfoErr error
	// ExactMemory is true if MEMORY USAGE does not sample.
	ExactMemory bool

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

	cluster bool
	slots   string
}

func newNode(settings redisconn.Settings, address string, tunes []redisconn.Tune) *Node {
	tune := func(options *redis.UniversalOptions) {
		options.Protocol, options.MaxRetries = 2, -1
		options.PipelinePoolSize = -1 // Connections of their own for pipelines would take 256 KiB each.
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
			return nil
		}
	}
	return &Node{
		Identity: Identity{Address: address}, Settings: settings,
		Reader: settings.Node(address, tune, noTouch), Writer: settings.Node(address, tune),
	}
}

// identify asks INFO, and where that is blocked HELLO, which no ACL can deny.
func (n *Node) identify(ctx context.Context) (Identity, Info, error) {
	reply, err := n.Writer.Info(ctx).Result()
	info := ParseInfo(reply)
	name, version, role := "redis", info["redis_version"], info["role"]
	if info["valkey_version"] != "" {
		name, version = "valkey", info["valkey_version"]
	}
	if Refused(err) {
		n.InfoErr = Refusal("INFO", err)
		hello := redis.NewMapStringInterfaceCmd(ctx, "HELLO")
		err = n.Writer.Process(ctx, hello)
		field := func(name string) string { text, _ := hello.Val()[name].(string); return text }
		name, version, role = field("server"), field("version"), field("role")
	}
	if Fatal(err) {
		return Identity{}, nil, err
	}
	n.ExactMemory = name == "redis" && atLeast(version, 8, 4)
	identity := Identity{ID: cmp.Or(keyname.Show(info["run_id"], false), n.Address), Address: n.Address, Replica: role == "slave" || role == "replica"}
	if version != "" {
		identity.Version = Printable(name + " " + version)
	}
	return identity, info, nil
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
