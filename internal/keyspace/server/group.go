package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// Group is every master of one Redis, or the one replica that the settings name.
type Group struct {
	Nodes []*Node

	target  redisconn.Target
	masters []redisconn.Master
	stop    func() bool
}

// Light suits connections that only ask INFO now and then, of which an operator holds some for every guard.
func Light(options *redis.UniversalOptions) {
	options.ReadBufferSize, options.WriteBufferSize = 2<<10, 512
}

// Connect finds the masters and identifies each. Reads fail at once when ctx ends.
func Connect(ctx context.Context, settings redisconn.Settings, tunes ...redisconn.Tune) (*Group, error) {
	target, err := redisconn.Discover(ctx, settings)
	if err != nil {
		return nil, err
	}
	g := &Group{target: target}
	if g.masters, err = target.Masters(ctx); err != nil {
		return nil, err
	}
	if err := target.CheckRoutes(ctx, g.masters); err != nil {
		return nil, err
	}
	for _, master := range g.masters {
		node := newNode(settings.For(master), master.Address, tunes)
		node.cluster = target.Cluster
		g.Nodes = append(g.Nodes, node)
	}
	g.stop = context.AfterFunc(ctx, func() {
		for _, node := range g.Nodes {
			node.Reader.Close()
		}
	})
	err = g.Each(ctx, func(ctx context.Context, node *Node) error { return node.identify(ctx) })
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Close closes every connection.
func (g *Group) Close() {
	g.stop()
	for _, node := range g.Nodes {
		node.Reader.Close()
		node.Writer.Close()
	}
}

// Identities returns the identity of each node.
func (g *Group) Identities() []facts.Identity {
	identities := make([]facts.Identity, len(g.Nodes))
	for i, node := range g.Nodes {
		identities[i] = node.Identity
	}
	return identities
}

// Each runs work on all nodes at once. The first failure stops the others, and is returned explained.
func (g *Group) Each(ctx context.Context, work func(context.Context, *Node) error) error {
	group, inner := errgroup.WithContext(ctx)
	for _, node := range g.Nodes {
		group.Go(func() error { return node.Explain(ctx, work(inner, node)) })
	}
	return group.Wait()
}

// Explain adds the node's address and the likely cause to an error, if there is one.
func (n *Node) Explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return n.Settings.Explain(ctx, n.Address, err)
}

// Verify fails unless the same servers have held the same share of the keys since Prepare. Only then has
// a walk of each seen every key.
func (g *Group) Verify(ctx context.Context) error {
	if err := g.Each(ctx, func(ctx context.Context, node *Node) error { return node.verify(ctx) }); err != nil {
		return err
	}
	masters, err := g.target.Masters(ctx)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(masters, g.masters, func(a, b redisconn.Master) bool { return a.Address == b.Address }) {
		return errors.New("the masters changed during the scan, in a failover or a resharding")
	}
	covered := int64(0)
	for _, node := range g.Nodes {
		if node.slots == "" {
			return nil
		}
		for first, last := range node.slotRanges() {
			covered += last - first + 1
		}
	}
	if covered != clusterSlots {
		return fmt.Errorf("the Cluster's masters serve %d of its %d slots", covered, clusterSlots)
	}
	return nil
}

func (n *Node) verify(ctx context.Context) error {
	var info facts.Info
	err := reconnecting(n.Writer, func() error {
		d, err := n.sameServer(ctx, n.Writer)
		info = d.info
		return err
	})
	if err != nil {
		return err
	}
	if info["master_link_status"] == "down" || n.Info["master_link_status"] == "down" {
		return errors.New("it is a replica that is cut off from its master, so its keys may be missing or stale")
	}
	n.Info = info
	slots, err := n.ownSlots(ctx)
	if err == nil && (slots != n.slots || strings.Contains(slots, "[")) {
		return errors.New("its slots were moving during the scan; if no resharding is under way, run redis-cli --cluster check")
	}
	return err
}

// ownSlots returns the slots that a Cluster node serves or is moving, as it lists them, or "".
func (n *Node) ownSlots(ctx context.Context) (string, error) {
	if !n.cluster {
		return "", nil
	}
	reply, err := As[string](n.Ask(ctx, "CLUSTER", "NODES"))
	switch {
	case redis.HasErrorPrefix(err, "This instance has cluster support disabled"):
		return "", n.Settings.CheckNodeID("")
	case Refused(err) && n.Settings.GaveOnlyMaster():
		return "", nil // No other master can hold keys, and Verify notices one that joins.
	case Refused(err):
		return "", fmt.Errorf("%w, so a resharding could hide keys: allow it for this user", Refusal("CLUSTER NODES", err))
	case err != nil:
		return "", err
	}
	id, slots := ownEntry(reply)
	if id == "" {
		return "", nil
	}
	return slots, n.Settings.CheckNodeID(id)
}
