package server

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/redis/go-redis/v9"
)

const clusterSlots = 16384

// Owner returns the node that holds a key of the given name, if there is one.
func (g *Group) Owner(name string) *Node {
	if len(g.Nodes) > 1 {
		slot := slotOf(name)
		for _, node := range g.Nodes {
			for first, last := range node.slotRanges() {
				if first <= slot && slot <= last {
					return node
				}
			}
		}
	}
	// If no node serves the slot, this one's reply will say so.
	return g.Nodes[0]
}

// ownEntry finds a node's id and slots in its reply to CLUSTER NODES. A service that serves several shards at one
// address has a line for each, and their slots are joined.
func ownEntry(reply string) (id, slots string) {
	const addressField, flagsField, firstSlot = 1, 2, 8
	var entries [][]string
	var address string
	for line := range strings.Lines(reply) {
		fields := strings.Fields(line)
		if len(fields) < firstSlot {
			continue
		}
		if id == "" && strings.Contains(fields[flagsField], "myself") {
			id, address = fields[0], fields[addressField]
		}
		entries = append(entries, fields)
	}
	var ranges []string
	for _, fields := range entries {
		// A failed node can have had the address before.
		if fields[addressField] == address && !strings.Contains(fields[flagsField], "fail") {
			ranges = append(ranges, fields[firstSlot:]...)
		}
	}
	return id, strings.Join(ranges, " ")
}

// slotRanges yields the first and the last slot of each range that the node serves.
func (n *Node) slotRanges() iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		for span := range strings.FieldsSeq(n.slots) {
			var first, last int64
			_, _ = fmt.Sscanf(span, "%d-%d", &first, &last) // A single slot has no last.
			if !yield(first, max(first, last)) {
				return
			}
		}
	}
}

// slotOf follows the Cluster specification: CRC-16/XMODEM of the name, or of its first {tag} if that is not empty.
func slotOf(name string) int64 {
	_, afterBrace, _ := strings.Cut(name, "{")
	if tag, _, closed := strings.Cut(afterBrace, "}"); closed && tag != "" {
		name = tag
	}
	var crc uint16
	for _, b := range []byte(name) {
		crc ^= uint16(b) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return int64(crc % clusterSlots)
}

// TypesOf asks for the type of each name, on the node that would hold it.
func (g *Group) TypesOf(ctx context.Context, names []string) (map[string]*redis.StatusCmd, error) {
	types, byNode := map[string]*redis.StatusCmd{}, map[*Node][]redis.Cmder{}
	for _, name := range names {
		if types[name] == nil {
			node := g.Owner(name)
			types[name] = redis.NewStatusCmd(ctx, "TYPE", name)
			byNode[node] = append(byNode[node], types[name])
		}
	}
	for node, commands := range byNode {
		if _, err := node.Read(ctx, commands); err != nil {
			return nil, err
		}
	}
	return types, nil
}
