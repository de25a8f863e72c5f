package orders

import (
	"context"
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"
)

// Order ids are counted off in Redis, within a block that the database has reserved. A flush only wastes
// the rest of a block. If lost writes set the counter back, the table's primary key refuses the repeat.
const (
	idKey    = "order:id"
	idKeyTTL = 24 * time.Hour
	idBlock  = 10_000
)

//go:embed ids.lua
var idsSource string

var takeIDsScript = redis.NewScript(idsSource)

// takeIDs returns the first of count consecutive ids.
func (d *Desk) takeIDs(ctx context.Context, count int) (int64, error) {
	redisCtx, cancel := context.WithTimeout(ctx, d.options.RedisTimeout)
	defer cancel()
	switch first, err := takeIDsScript.Run(redisCtx, d.options.Redis, []string{idKey}, count).Int64(); {
	case err != nil:
		return d.options.Store.ReserveOrderIDs(ctx, count)
	case first == 0:
		return d.takeNewBlock(ctx, count)
	default:
		return first, nil
	}
}

// takeNewBlock is takeIDs from a new block, whose rest it leaves in Redis.
func (d *Desk) takeNewBlock(ctx context.Context, count int) (int64, error) {
	first, err := d.options.Store.ReserveOrderIDs(ctx, idBlock)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, d.options.RedisTimeout)
	defer cancel()
	_, _ = d.options.Redis.TxPipelined(ctx, func(pipe redis.Pipeliner) error { // If it fails, the rest goes unused.
		pipe.HSet(ctx, idKey, "next", first+int64(count), "end", first+idBlock)
		pipe.Expire(ctx, idKey, idKeyTTL)
		return nil
	})
	return first, nil
}
