package traffic

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	day         = 24 * time.Hour
	visitorDays = 7
)

// Visitors holds estimates of how many addresses looked at products. Days are by UTC.
type Visitors struct {
	Today     int64 `json:"today"`
	SevenDays int64 `json:"sevenDays"`
}

// visitorsKey names a day's HyperLogLog. All days share a Cluster slot, so that one PFCOUNT can unite them.
func visitorsKey(t time.Time) string { return "visitors:{day}:" + t.UTC().Format(time.DateOnly) }

func (c *Counter) pushVisitors(ctx context.Context) error {
	var addrs []any
	for addr := range swapOut(c, &c.visitors) {
		addrs = append(addrs, addr.String())
	}
	key := visitorsKey(time.Now())
	for some := range slices.Chunk(addrs, 1000) {
		if _, err := c.client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			pipe.PFAdd(ctx, key, some...)
			pipe.Expire(ctx, key, visitorDays*day)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// Visitors returns the unique visitors of all replicas.
func (c *Counter) Visitors(ctx context.Context) (Visitors, error) {
	now, keys := time.Now(), make([]string, visitorDays)
	for i := range keys {
		keys[i] = visitorsKey(now.Add(-time.Duration(i) * day))
	}
	pipe := c.client.Pipeline()
	today, week := pipe.PFCount(ctx, keys[0]), pipe.PFCount(ctx, keys...)
	_, err := pipe.Exec(ctx)
	return Visitors{Today: today.Val(), SevenDays: week.Val()}, err
}
