package faults_test

import (
	"bytes"
	"io"
	"net"

	"cacheguard.dev/cacheguard/test/fixture"
)

// The Redis users. Each has a network of its own to every server.
const (
	operatorUser = "operator"
	tenantUser   = "tenant"
	sentinelUser = "sentinel"
	// replication stands for whoever does not log in, which only replicas do.
	replication = "replication"
	password    = "secret"
)

var (
	mallUsers = []string{"mall-0", "mall-1", "mall-2"}
	// victims are the users whose networks fail.
	victims = append([]string{operatorUser}, mallUsers...)
)

// gateway is the address that a Redis server announces. Sentinel and Cluster give every client the same one, so
// to cut off one client alone, it passes each connection to the proxy of the user who logs in on it.
type gateway struct {
	port  int
	lanes map[string]*fixture.Proxy
}

func startGateway(t fixture.T, port int, target string) gateway {
	g := gateway{port: port, lanes: map[string]*fixture.Proxy{}}
	for _, user := range append([]string{tenantUser, sentinelUser, replication}, victims...) {
		g.lanes[user] = fixture.StartProxy(t, target)
	}
	listener, err := net.Listen("tcp", fixture.Loopback(port))
	fixture.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go g.forward(client)
		}
	}()
	return g
}

func (g gateway) forward(client net.Conn) {
	defer client.Close()
	greeting := make([]byte, 512)
	n, err := client.Read(greeting)
	if err != nil {
		return
	}
	lane := g.lanes[replication]
	for user, own := range g.lanes {
		if bytes.Contains(greeting[:n], []byte("\r\n"+user+"\r\n")) {
			lane = own
		}
	}
	server, err := net.Dial("tcp", lane.Addr)
	if err != nil {
		return
	}
	// An error in either direction only means that the connection is over.
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, io.MultiReader(bytes.NewReader(greeting[:n]), client))
	}()
	_, _ = io.Copy(client, server)
}
