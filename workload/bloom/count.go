package bloom

import (
	"context"
	"time"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

const (
	// recountsPerSecond is how many checks may have the database counted for them. The others rely on those.
	recountsPerSecond = 10
	// A slow count uses up one more recount for each recountCost, which holds recounts to a tenth of the time.
	recountCost = time.Second / recountsPerSecond / (1 + restPerWork)
)

// missesNone reports whether a filter that held so many ids a moment ago lacks none of the database's. Only
// the database knows of a row that was created without Add, so it is asked as often as the budget allows.
func (f *Filter[K]) missesNone(ctx context.Context, held int64) bool {
	if !f.recounts.Allow() {
		return held >= f.counted.Load()
	}
	started := time.Now()
	ids, err := f.count(ctx, f.config.RedisTimeout)
	for range time.Since(started) / recountCost {
		f.recounts.Reserve()
	}
	return err == nil && held >= ids
}

func (f *Filter[K]) count(ctx context.Context, limit time.Duration) (int64, error) {
	ids, err := bounded.Call(ctx, limit, f.config.Count)
	if err == nil {
		f.counted.Store(ids)
	}
	return ids, err
}
