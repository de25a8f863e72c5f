package walk

import (
	"context"
	"fmt"
	"math/bits"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// A walk's length is counted in names, and a page that SCAN could not fill counts as up to smallestPage of them.
// It may be lengthPerKey for each key that the database has held, and a margin.
const (
	lengthPerKey = 4
	lengthMargin = 200_000
	// Redis can be slow to shrink its table after a mass deletion, and a walk visits every empty bucket.
	// This margin covers 100 million of them in the smallest pages. It is for cursors in Redis's own order.
	sparseMargin = 10_000_000
	// With such cursors, this many keys are assumed if the server does not say.
	assumedKeys = 1 << 30
	// The size of a database is asked again each time that the walk has gone this much further, once it is
	// longer than the size.
	recountEvery = lengthMargin / 4
	// No known server hands out a cursor twice in one walk. A few repeats are let pass all the same.
	maxRepeats = 8
	// On a Cluster node, a cursor's lowest bits may hold a slot. The rest numbers a bucket.
	slotBits, bucketBits = 14, 32
)

// cursorCheck ends a walk whose cursor will never return to 0.
type cursorCheck struct {
	// countKeys returns the size of the database, or -1 if the server does not say.
	countKeys func(context.Context) (int64, error)
	// mostKeys is the largest size seen.
	mostKeys  int64
	sizeKnown bool
	// standalone is true if the server is known not to be a Cluster node.
	standalone bool

	pages, names, length int64
	countedAt            int64 // the length when the size was last asked
	previous             uint64
	outOfOrder           bool
	// marked is a cursor to look out for. It is replaced whenever the number of pages has doubled, which
	// finds a cycle of any length (Brent's method).
	marked  uint64
	repeats int
}

func newCursorCheck(node *server.Node) *cursorCheck {
	return &cursorCheck{
		countKeys: func(ctx context.Context) (int64, error) { return countKeys(ctx, node) },
		mostKeys:  max(node.Keys, 0), sizeKnown: node.Keys > 0, standalone: node.Info["cluster_enabled"] == "0",
	}
}

// advance takes the cursor, other than 0, of a page that was asked for count names and had that many.
func (c *cursorCheck) advance(ctx context.Context, cursor uint64, count int64, names int) error {
	c.pages++
	c.names += int64(names)
	c.length += max(int64(names), min(count, smallestPage))
	c.outOfOrder = c.outOfOrder || !c.inRedisOrder(cursor)
	c.previous = cursor

	if cursor == c.marked {
		c.repeats++
	}
	if c.repeats > maxRepeats {
		return endless(fmt.Sprintf("the cursor %d keeps coming back", cursor))
	}
	if c.pages&(c.pages-1) == 0 {
		c.marked = cursor
	}

	if c.length > c.mostKeys && c.length >= c.countedAt+recountEvery {
		keys, err := c.countKeys(ctx)
		if err != nil {
			return err
		}
		c.mostKeys, c.sizeKnown, c.countedAt = max(c.mostKeys, keys), c.sizeKnown || keys >= 0, c.length
	}
	if c.length <= c.maxLength() {
		return nil
	}
	listed := fmt.Sprintf("%s pages have listed %s names", humanize.Comma(c.pages), humanize.Comma(c.names))
	if !c.sizeKnown {
		return fmt.Errorf("%w; if the database is that large, allow DBSIZE for this user", endless(listed))
	}
	return endless(fmt.Sprintf("%s in a database of %s keys", listed, humanize.Comma(c.mostKeys)))
}

// likeRedis reports whether enough cursors have come, all in Redis's own order, to expect the same of the rest.
func (c *cursorCheck) likeRedis() bool {
	const enough = 8
	return c.pages >= enough && !c.outOfOrder
}

func (c *cursorCheck) maxLength() int64 {
	keys := min(c.mostKeys, 1<<40) // The product must not overflow.
	switch {
	case c.outOfOrder:
		return lengthPerKey*keys + lengthMargin
	case c.sizeKnown:
		return lengthPerKey*keys + sparseMargin
	}
	return lengthPerKey * assumedKeys
}

func endless(cause string) error {
	return fmt.Errorf("SCAN's cursor does not return to 0 (%s): check that the address leads to one Redis server, "+
		"and that no proxy alters SCAN", cause)
}

// inRedisOrder reports whether Redis or Valkey could follow the previous cursor with this one. They count
// through the buckets with the bits reversed, and on a Cluster node through the slots in turn.
func (c *cursorCheck) inRedisOrder(cursor uint64) bool {
	const slotMask = 1<<slotBits - 1
	laterBucket := bits.Reverse64(cursor) > bits.Reverse64(c.previous)
	if c.standalone {
		return laterBucket && cursor < 1<<bucketBits
	}
	laterSlot := cursor&slotMask > c.previous&slotMask
	return (laterBucket || laterSlot) && cursor < 1<<(slotBits+bucketBits)
}

// countKeys asks DBSIZE, and where that is blocked INFO. It returns -1 if neither tells.
func countKeys(ctx context.Context, node *server.Node) (int64, error) {
	size := redis.NewCmd(ctx, "DBSIZE")
	if _, err := node.Read(ctx, []redis.Cmder{size}); err != nil {
		return 0, err
	}
	if keys, err := size.Int64(); err == nil {
		return keys, nil
	}
	info := redis.NewCmd(ctx, "INFO", "keyspace")
	if _, err := node.Read(ctx, []redis.Cmder{info}); err != nil {
		return 0, err
	}
	reply, _ := info.Text() // A refusal lists no database.
	for _, database := range facts.ParseInfo(reply).Databases() {
		if database.Index == node.Settings.Database {
			return database.Keys, nil
		}
	}
	return -1, nil
}
