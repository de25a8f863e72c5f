package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	// maxMasters is the size of Cluster that Redis is designed for.
	maxMasters = 1000
	// masterCost is about what a scan's clients and goroutines for one master take before they connect.
	masterCost = 64 << 10
)

// clusterMasters asks the nodes itself. A go-redis Cluster client would make a client for every node that
// is announced, however many, and keep them for a minute after it is closed.
func (s Settings) clusterMasters(ctx context.Context) ([]string, error) {
	masters, err := firstAnswer(ctx, s.Addresses, func(ctx context.Context, addr string) ([]string, error) {
		masters, err := s.mastersKnownTo(ctx, addr)
		if err != nil {
			return nil, s.explain(ctx, "Redis at "+addr+", listing the Cluster's masters", err)
		}
		return masters, nil
	})
	if err != nil {
		return nil, err
	}
	if err := s.Account.chargeMasters(len(masters) * masterCost); err != nil {
		return nil, err
	}
	return masters, nil
}

func (s Settings) mastersKnownTo(ctx context.Context, addr string) ([]string, error) {
	client := s.Node(addr, noRetries)
	defer closeWhenDone(ctx, client)()
	shards, err := client.ClusterShards(ctx).Result()
	masters := s.shardMasters(shards)
	if isRefusedCommand(err) || err == nil && len(masters) == 0 {
		var slots []redis.ClusterSlot
		slots, err = client.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 6.2 has nothing newer.
		masters = slotMasters(slots)
	}
	if err != nil {
		return nil, err
	}
	for i, master := range masters {
		masters[i], err = s.announcedAddress(seenFrom(addr, master))
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(masters)
	masters = slices.Compact(masters)
	switch {
	case len(masters) == 0:
		return nil, errors.New("no node serves a slot")
	case len(masters) > maxMasters:
		return nil, fmt.Errorf("it announces %d masters, and the limit is %d", len(masters), maxMasters)
	}
	return slices.Clone(masters), nil
}

// shardMasters returns the address of each shard's master, even of one that has no slot yet. It returns none
// if no slot is served, or if a shard's master is in doubt, as it can be during a failover.
func (s Settings) shardMasters(shards []redis.ClusterShard) (addresses []string) {
	if !slices.ContainsFunc(shards, func(shard redis.ClusterShard) bool { return len(shard.Slots) > 0 }) {
		return nil
	}
	for _, shard := range shards {
		masters := slices.DeleteFunc(shard.Nodes, func(node redis.Node) bool { return node.Role != "master" })
		// One that has failed is still listed, beside its successor or with no slots, until it is forgotten.
		if len(masters) > 1 || len(shard.Slots) == 0 {
			masters = slices.DeleteFunc(masters, func(node redis.Node) bool { return node.Health != "online" })
		}
		if len(masters) == 0 && len(shard.Slots) == 0 {
			continue
		}
		if len(masters) != 1 || masters[0].Endpoint == "?" {
			return nil
		}
		port := masters[0].Port
		if s.TLS != nil {
			port = cmp.Or(masters[0].TLSPort, port)
		}
		addresses = append(addresses, net.JoinHostPort(masters[0].Endpoint, strconv.FormatInt(port, 10)))
	}
	return addresses
}

func slotMasters(slots []redis.ClusterSlot) (addresses []string) {
	for _, span := range slots {
		if len(span.Nodes) > 0 {
			addresses = append(addresses, span.Nodes[0].Addr)
		}
	}
	return addresses
}

// seenFrom completes an address that the node at origin announced. No host, or a loopback address from
// another machine, means origin's host, and port 0 means its port.
func seenFrom(origin, addr string) string {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return addr
	}
	originHost, originPort, _ := net.SplitHostPort(origin) // It has been dialled.
	originIsLocal := isLoopback(originHost) || strings.EqualFold(originHost, "localhost") || strings.HasSuffix(originHost, ".docker.internal")
	if host == "" || isLoopback(host) && !originIsLocal {
		host = originHost
	}
	if port == "0" {
		port = originPort
	}
	return net.JoinHostPort(host, port)
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}

var hostAndPort = regexp.MustCompile(`^([\w.-]{1,253}|\[[\w:.%]{2,64}\]):\d{1,5}$`)

// announcedAddress checks an address that a server gave, which will be shown and stored, and returns it as it is dialled.
func (s Settings) announcedAddress(addr string) (string, error) {
	if !hostAndPort.MatchString(addr) {
		return "", fmt.Errorf("it announces a master at %+.80q, which is not a host and port", addr)
	}
	return s.qualify(addr), nil
}
