package server

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

// Identity says which server an address leads to.
type Identity struct {
	// ID is the server's run_id, the same under every address. Where INFO is blocked it is the address.
	ID      string `json:"id"`
	Address string `json:"address"`
	// Version is such as "redis 8.8.0" or "valkey 9.1.0".
	Version string `json:"version,omitempty"`
	Replica bool   `json:"replica,omitempty"`
	// KeysAtLogin is the size of the database, or 0 if INFO does not say.
	KeysAtLogin int64 `json:"-"`
}

// description is what a server says of itself.
type description struct {
	Identity
	engine  Engine
	info    Info
	infoErr error
}

// connection is a client, or one of its connections.
type connection interface {
	Process(context.Context, redis.Cmder) error
}

// describe asks INFO, and where that is blocked HELLO, which no ACL can deny.
func (n *Node) describe(ctx context.Context, conn connection) (description, error) {
	reply := redis.NewStringCmd(ctx, "INFO")
	err := conn.Process(ctx, reply)
	d := description{info: ParseInfo(reply.Val())}
	name, version, role := "redis", d.info["redis_version"], d.info["role"]
	if d.info["valkey_version"] != "" {
		name, version = "valkey", d.info["valkey_version"]
	}
	if Refused(err) {
		d.infoErr = Refusal("INFO", err)
		hello := redis.NewMapStringInterfaceCmd(ctx, "HELLO")
		err = conn.Process(ctx, hello)
		field := func(name string) string { text, _ := hello.Val()[name].(string); return text }
		name, version, role = field("server"), field("version"), field("role")
	}
	if Fatal(err) {
		return description{}, err
	}
	d.engine = engineOf(name, version, d.info, reply.Val())
	id := keyname.Shorten(keyname.Show(d.info["run_id"], false))
	d.Identity = Identity{ID: cmp.Or(id, n.Address), Address: n.Address, Replica: role == "slave" || role == "replica"}
	d.KeysAtLogin = number(d.info.database(n.Settings.Database)["keys"])
	if version != "" {
		d.Version = Printable(name + " " + version)
	}
	return d, nil
}

// identify learns which server the node is, over its first connection.
func (n *Node) identify(ctx context.Context) error {
	d, err := n.describe(ctx, n.Writer)
	if err != nil {
		return err
	}
	n.Identity, n.Engine, n.Info, n.InfoErr = d.Identity, d.engine, d.info, d.infoErr
	n.identified.Store(true)
	return nil
}

const severalServers = "the address leads to several servers, as a Service over a master and its replicas does: give the master's own"

// sameServer fails unless a connection reaches the server that was identified, in the same role.
func (n *Node) sameServer(ctx context.Context, conn connection) (Info, error) {
	d, err := n.describe(ctx, conn)
	switch {
	case err != nil:
		return nil, err
	case d.ID != n.ID:
		return nil, errors.New("it restarted during the scan, or " + severalServers)
	case d.Replica != n.Replica && d.infoErr != nil:
		return nil, errors.New("its role changed during the scan, in a failover, or " + severalServers)
	case d.Replica != n.Replica:
		return nil, errors.New("its role changed during the scan, in a failover")
	}
	return d.info, nil
}

// checkConnection runs on each new connection. One address can hand connections to several servers, and a scan
// that sampled the traffic of one would then delete the hot keys of another.
func (n *Node) checkConnection(ctx context.Context, conn *redis.Conn) error {
	if !n.identified.Load() {
		return nil
	}
	_, err := n.sameServer(ctx, conn)
	return err
}

// Dial returns a connection that has logged in and reaches the identified server, for the caller to read itself.
func (n *Node) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := n.Settings.Dial(ctx, "tcp", n.Address)
	if err != nil {
		return nil, err
	}
	client := n.Settings.Node(n.Address, func(options *redis.UniversalOptions) {
		options.Protocol, options.MaxRetries = 2, -1
		options.Dialer = func(context.Context, string, string) (net.Conn, error) { return borrowed{conn}, nil }
	})
	defer client.Close()
	if _, err := n.sameServer(ctx, client); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// borrowed is a connection that its client may not close.
type borrowed struct{ net.Conn }

func (borrowed) Close() error { return nil }
