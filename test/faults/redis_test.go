package faults_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

// node is a Redis server. Its Client goes round the gateway, so no fault of the network touches it.
type node struct {
	*fixture.Redis
	gateway gateway
}

// deployment is a Redis in which one master has a replica.
type deployment struct {
	topology
	t               *testing.T
	target          redisconn.Target
	nodes           []*node
	master, replica *node
	// toSentinel is the network between the victims and the Sentinel, if there is one.
	toSentinel *fixture.Proxy
	// safeAddresses replace the target's for a client that no fault is to touch.
	safeAddresses []string
}

// topology is how Sentinel and Cluster differ. Both are slow to suspect a master until elect is called, so that a
// busy machine causes no failover that the history lacks.
type topology interface {
	// elect waits until the servers have by themselves replaced the dead master.
	elect()
	// depose has the replica take over from a master that lives.
	depose()
	// rejoin makes a former master that has restarted a replica.
	rejoin()
}

// serverConfig lets the operator write to the tenant's keys alone, so the ACL log shows any other attempt.
func serverConfig(args ...string) fixture.RedisConfig {
	args = append(args, "--notify-keyspace-events", "Kge", "--maxmemory-policy", "allkeys-random",
		"--user", operatorUser, "on", ">"+password, "%R~*", "~"+tenantPrefix+"*", "+@all")
	for _, user := range append([]string{tenantUser, sentinelUser}, mallUsers...) {
		args = append(args, "--user", user, "on", ">"+password, "~*", "&*", "+@all")
	}
	return fixture.RedisConfig{Args: args}
}

func (d *deployment) add(server *fixture.Redis, port int) *node {
	n := &node{server, startGateway(d.t, port, server.Addr)}
	d.nodes = append(d.nodes, n)
	return n
}

func (d *deployment) except(one *node) []*node {
	return slices.DeleteFunc(slices.Clone(d.nodes), func(n *node) bool { return n == one })
}

func (d *deployment) masters() []*node { return d.except(d.replica) }

// lanes returns the proxies between these users and every server.
func (d *deployment) lanes(users ...string) (lanes []*fixture.Proxy) {
	for _, n := range d.nodes {
		for _, user := range users {
			lanes = append(lanes, n.gateway.lanes[user])
		}
	}
	return lanes
}

func (d *deployment) do(server *fixture.Redis, command ...any) {
	d.t.Helper()
	fixture.Await(d.t, fmt.Sprintf("%v", command), func() error { return server.Client.Do(ctx, command...).Err() })
}

// await waits until the printed reply to a command contains a text.
func (d *deployment) await(server *fixture.Redis, text string, command ...any) {
	d.t.Helper()
	fixture.Await(d.t, fmt.Sprintf("%q in %v", text, command), func() error {
		reply, err := server.Client.Do(ctx, command...).Result()
		if err == nil && !strings.Contains(fmt.Sprint(reply), text) {
			err = fmt.Errorf("the reply is %v", reply)
		}
		return err
	})
}

func (d *deployment) awaitReplication() {
	d.await(d.replica.Redis, fmt.Sprintf("master_port:%d\r\nmaster_link_status:up", d.master.gateway.port), "INFO", "replication")
}

func (d *deployment) swap() { d.master, d.replica = d.replica, d.master }

type sentinel struct {
	*deployment
	server *fixture.Redis
}

func startSentinel(t *testing.T) *deployment {
	servers := fixture.StartSentinel(t, serverConfig(), fixture.RedisConfig{})
	d := &deployment{t: t, toSentinel: fixture.StartProxy(t, servers.Sentinel.Addr), safeAddresses: []string{servers.Sentinel.Addr}}
	d.target.Addresses, d.target.MasterName = []string{d.toSentinel.Addr}, fixture.MasterName
	d.master, d.replica = d.add(servers.Master, fixture.FreePort(t)), d.add(servers.Replica, fixture.FreePort(t))
	s := sentinel{d, servers.Sentinel}
	d.topology = s

	d.do(s.server, "SENTINEL", "REMOVE", fixture.MasterName)
	d.do(d.master.Redis, "CONFIG", "SET", "replica-announce-port", d.master.gateway.port)
	s.rejoin()
	d.awaitReplication()
	// After a pause of 2 s, a Sentinel would otherwise do nothing for 30 s.
	d.do(s.server, "SENTINEL", "DEBUG", "INFO-PERIOD", 500, "PUBLISH-PERIOD", 250, "TILT-TRIGGER", 600_000, "TILT-PERIOD", 1)
	d.do(s.server, "SENTINEL", "MONITOR", fixture.MasterName, "127.0.0.1", d.master.gateway.port, 1)
	s.set("auth-user", sentinelUser, "auth-pass", password)
	s.relax()
	d.await(s.server, "slaves=1", "INFO", "sentinel")
	return d
}

func (s sentinel) set(options ...any) {
	s.do(s.server, append([]any{"SENTINEL", "SET", fixture.MasterName}, options...)...)
}

func (s sentinel) relax() { s.set("down-after-milliseconds", 60_000, "failover-timeout", 60_000) }

func (s sentinel) awaitSwitch() {
	s.await(s.server, "address="+fixture.Loopback(s.replica.gateway.port), "INFO", "sentinel")
	s.swap()
}

func (s sentinel) elect() {
	s.set("down-after-milliseconds", 1500, "failover-timeout", 5000)
	s.awaitSwitch()
	s.relax()
}

func (s sentinel) depose() {
	s.do(s.server, "SENTINEL", "FAILOVER", fixture.MasterName)
	s.awaitSwitch()
}

func (s sentinel) rejoin() {
	s.do(s.replica.Redis, "CONFIG", "SET", "replica-announce-port", s.replica.gateway.port)
	s.do(s.replica.Redis, "REPLICAOF", "127.0.0.1", s.master.gateway.port)
}

type cluster struct{ *deployment }

const relaxedNodeTimeout = "15000"

func startCluster(t *testing.T) *deployment {
	var ports []int
	var configs []fixture.RedisConfig
	for range 4 {
		port := fixture.FreePort(t)
		ports = append(ports, port)
		configs = append(configs, serverConfig("--cluster-announce-port", strconv.Itoa(port), "--cluster-node-timeout", relaxedNodeTimeout,
			"--cluster-ping-interval", "200", "--cluster-replica-validity-factor", "0"))
	}
	servers := fixture.StartCluster(t, configs[:3]...)
	d := &deployment{t: t, target: redisconn.Target{Cluster: true}}
	for i, master := range servers.Masters {
		d.add(master, ports[i])
		d.target.Addresses = append(d.target.Addresses, fixture.Loopback(ports[i]))
	}
	d.topology, d.master, d.safeAddresses = cluster{d}, d.nodes[0], d.target.Addresses
	d.replica = d.add(servers.StartReplica(d.master.Redis, configs[3]), ports[3])
	return d
}

func (c cluster) setNodeTimeout(milliseconds string, nodes []*node) {
	for _, n := range nodes {
		c.do(n.Redis, "CONFIG", "SET", "cluster-node-timeout", milliseconds)
	}
}

// awaitMaster waits until these nodes serve, and name the master as that of the first slots.
func (c cluster) awaitMaster(nodes []*node) {
	for _, n := range nodes {
		c.await(n.Redis, fmt.Sprintf("[0 5460 [127.0.0.1 %d ", c.master.gateway.port), "CLUSTER", "SLOTS")
		c.await(n.Redis, "cluster_state:ok", "CLUSTER", "INFO")
	}
}

func (c cluster) elect() {
	survivors := c.except(c.master)
	c.setNodeTimeout("1500", survivors)
	c.swap()
	c.awaitMaster(survivors)
	c.setNodeTimeout(relaxedNodeTimeout, survivors)
}

func (c cluster) depose() {
	c.do(c.replica.Redis, "CLUSTER", "FAILOVER", "TAKEOVER")
	c.swap()
	c.awaitMaster(c.nodes)
}

func (c cluster) rejoin() { c.awaitMaster(c.nodes) }
