package traffic

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// Views wait in a capped list of batches. A hash of counters would grow with the catalogue, and could not
// tell a repeated HINCRBY from a new one.
const (
	viewsKey         = "views:pending"
	viewsTTL         = 12 * time.Hour
	maxBatches       = 2000
	productsPerBatch = 500
	batchesPerFlush  = 200
)

//go:embed push.lua
var pushSource string

var push = redis.NewScript(pushSource)

func (c *Counter) pushViews(ctx context.Context) error {
	// While Redis takes nothing, counts add up in memory, where the catalogue bounds them.
	if err := c.sendBatches(ctx); err != nil {
		return err
	}
	counts := swapOut(c, &c.views)
	views := make([]store.Viewed, 0, len(counts))
	for id, count := range counts {
		views = append(views, store.Viewed{id, count})
	}
	for some := range slices.Chunk(views, productsPerBatch) {
		batch := store.ViewBatch{ID: rand.Text(), Views: some}
		encoded, _ := json.Marshal(batch) // Numbers and a string cannot fail to encode.
		c.unsent = append(c.unsent, encoded)
	}
	return c.sendBatches(ctx)
}

func (c *Counter) sendBatches(ctx context.Context) error {
	for ; len(c.unsent) > 0; c.unsent = c.unsent[1:] {
		if err := push.Run(ctx, c.client, []string{viewsKey}, c.unsent[0], maxBatches, int(viewsTTL.Seconds())).Err(); err != nil {
			return err
		}
	}
	return nil
}

// Flush moves every replica's views from Redis to the database, unless another replica is doing that.
func (c *Counter) Flush(ctx context.Context) error {
	waiting, err := c.client.LLen(ctx, viewsKey).Result()
	if err != nil || waiting == 0 {
		return err
	}
	err = c.locker.TryDo(ctx, viewsKey, func(ctx context.Context, _ int64) error {
		for ; waiting > 0; waiting -= batchesPerFlush {
			if err := c.flushOldest(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, lock.ErrHeld) {
		return nil
	}
	return err
}

// flushOldest removes batches only once they are counted, and by value, so it is right even without the lock.
func (c *Counter) flushOldest(ctx context.Context) error {
	entries, err := c.client.LRange(ctx, viewsKey, 0, batchesPerFlush-1).Result()
	if err != nil {
		return err
	}
	var batches []store.ViewBatch
	removal := c.client.Pipeline()
	for _, entry := range entries {
		var batch store.ViewBatch
		if err := json.Unmarshal([]byte(entry), &batch); err == nil { // Anything else is not ours, and would block the list.
			batches = append(batches, batch)
		}
		removal.LRem(ctx, viewsKey, 1, entry)
	}
	if err := c.store.AddViews(ctx, batches); err != nil {
		return err
	}
	_, err = removal.Exec(ctx)
	return err
}
