package server

import (
	"context"
	"errors"
	"net"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

var runID = regexp.MustCompile(`^[\w-]{16,64}$`)

// IsRunID reports whether an id can be one server's alone, and cannot pass for an address. Some hosted services give
// every server the same one, such as 0.
func IsRunID(id string) bool { return runID.MatchString(id) && strings.Trim(id, "0-") != "" }

// description is what a server says of itself.
type description struct {
	facts.Identity
	// runID and replicationID are as the server gives them, if it does.
	runID, replicationID string
	engine               facts.Engine
	info                 facts.Info
	infoErr              error
}

// connection is a client, or one of its connections.
type connection interface {
	Do(context.Context, ...any) *redis.Cmd
}

// describe asks INFO, and where that is blocked HELLO, which no ACL can deny.
func (n *Node) describe(ctx context.Context, conn connection) (description, error) {
	reply, err := As[string](conn.Do(ctx, "INFO").Result())
	d := description{info: facts.ParseInfo(reply)}
	name, version, role := "redis", d.info["redis_version"], d.info["role"]
	if d.info["valkey_version"] != "" {
		name, version = "valkey", d.info["valkey_version"]
	}
	if Refused(err) {
		d.infoErr = Refusal("INFO", err)
		hello := conn.Do(ctx, "HELLO")
		fields := Pairs[string](hello.Val())
		name, version, role, err = fields["server"], fields["version"], fields["role"], hello.Err()
	}
	if Fatal(err) {
		return description{}, err
	}
	d.engine = engineOf(name, version, d.info, reply)
	d.runID = keyname.Shorten(keyname.Show(d.info["run_id"], false))
	d.replicationID = keyname.Shorten(keyname.Show(d.info["master_replid"], false))
	d.Identity = facts.Identity{ID: n.Address, Address: n.Address, Replica: role == "slave" || role == "replica"}
	if IsRunID(d.runID) {
		d.ID = d.runID
	}
	d.KeysAtLogin = d.info.Database(n.Settings.Database).Keys
	if version != "" {
		d.Version = keyname.Printable(name + " " + version)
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
	n.runID, n.replicationID = d.runID, d.replicationID
	n.identified.Store(true)
	return nil
}

// otherServer is the error for a connection that does not reach the identified server in its role.
type otherServer string

func (o otherServer) Error() string { return string(o) }

const severalServers = "the address leads to several servers, as a load balancer or a Service over a master and its replicas does: " +
	"give one master's own address"

// sameServer fails unless a connection reaches the server that was identified, in the same role.
func (n *Node) sameServer(ctx context.Context, conn connection) (description, error) {
	d, err := n.describe(ctx, conn)
	switch {
	case err != nil:
	case d.runID != n.runID && n.replicationID != "" && d.info["master_replid2"] == n.replicationID && !d.Replica:
		err = otherServer("another server took over during the scan, in a failover or a restart: scan again")
	case d.runID != n.runID:
		err = otherServer("it restarted during the scan, or " + severalServers)
	case d.Replica != n.Replica && n.runID == "":
		err = otherServer("its role changed during the scan, in a failover, or " + severalServers)
	case d.Replica != n.Replica:
		err = otherServer("its role changed during the scan, in a failover")
	}
	return d, err
}

// Reconnect returns a connection on which to go on with a SCAN whose own was closed. A cursor means nothing to a
// server that has restarted, so one with no run_id is compared by what else it says.
func (n *Node) Reconnect(ctx context.Context) (*redis.Conn, error) {
	var conn *redis.Conn
	err := reconnecting(n.Reader, func() error {
		conn = n.Reader.Conn()
		err := n.stillRunning(ctx, conn)
		if err != nil {
			conn.Close()
		}
		return err
	})
	return conn, err
}

func (n *Node) stillRunning(ctx context.Context, conn connection) error {
	const uptime = "uptime_in_seconds"
	d, err := n.sameServer(ctx, conn)
	switch {
	case err != nil || IsRunID(n.runID):
		return err
	case n.InfoErr != nil:
		return errors.New("it closed the connection during the walk, and only INFO can show that it did not restart: " +
			"scan again, and if you can, allow INFO for this user")
	case d.replicationID != n.replicationID || d.info.Int(uptime) < n.Info.Int(uptime):
		return otherServer("it closed the connection during the walk, in a restart or a failover: scan again")
	}
	return nil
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
