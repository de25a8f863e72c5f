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
	recountCost = time.Second / recountsPerSecond / (1 + idlePerBusy)
)

// verdictIfUnset returns the verdict on an id whose bits are not all set: Absent if the filter holds as many ids as
// the database, or else Unknown. Only the database knows of a row that was created without Add, so it is asked
// as often as recounts allows.
func (f *Filter[K]) verdictIfUnset(ctx context.Context, filterCount int64) Verdict {
	ids, err := f.lastCount.Load(), error(nil)
	if f.recounts.Allow() {
		started := time.Now()
		ids, err = f.count(ctx, f.config.RedisTimeout)
		for range time.Since(started) / recountCost {
			f.recounts.Reserve()
		}
	}
	if err != nil || filterCount < ids {
		return Unknown
	}
	return Absent
}

func (f *Filter[K]) count(ctx context.Context, limit time.Duration) (int64, error) {
	ids, err := bounded.Call(ctx, limit, f.config.Count)
	if err == nil {
		f.lastCount.Store(ids)
	}
	return ids, err
}
