// Package bloom is a Bloom filter on a plain Redis bitmap, which keeps reads of ids that do not exist
// away from the database.
//
// A Filter builds and repairs itself from the database. Whenever it cannot vouch for the bitmap, as
// after an eviction, a failover or a creation that it missed, it answers Unknown and the read goes ahead.
package bloom

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/internal/keyname"
)

// Verdict is what a Filter says of an id.
type Verdict string

// The verdicts. Only Absent spares the database a query.
const (
	// Absent says that the id does not exist.
	Absent Verdict = "absent"
	// Maybe says that the id exists, or is a false positive.
	Maybe Verdict = "maybe"
	// Unknown says that the filter is out of reach, missing, behind the database or not to be trusted.
	Unknown Verdict = "unknown"
)

// batchSize is the most ids in one script, which keeps each to about a millisecond of Redis's time.
const batchSize = 100

// Filter is a set of ids that replicas share. It is safe for concurrent use.
type Filter[K ID] struct {
	config  Config[K]
	options atomic.Pointer[Options]
	store   store

	// The filter is trusted while no Add has failed since the start of the last audit that passed. failedAdds
	// counts the failures, and trustedBelow is the count at that start plus one, or 0 once trust is withdrawn.
	failedAdds, trustedBelow atomic.Int64
	// lastCount is the database's latest count of ids, and recounts limits how often a check asks for a newer one.
	lastCount atomic.Int64
	recounts  *rate.Limiter

	metrics    *metrics
	unregister func()

	stop       context.CancelFunc
	background sync.WaitGroup
	freeKey    func()
}

// New returns a Filter on a standalone, Sentinel or Cluster client, and starts its audits. It does not
// wait for Redis or the database: verdicts are Unknown until the filter is built.
func New[K ID](client redis.UniversalClient, config Config[K]) (*Filter[K], error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	draft, upload := keyname.Rebuild(config.Key)
	f := &Filter[K]{config: config, store: store{client, []string{config.Key, draft, upload}, config.RedisTimeout}}
	f.recounts = rate.NewLimiter(recountsPerSecond, recountsPerSecond)
	if err := f.SetOptions(config.Options); err != nil {
		return nil, err
	}
	f.freeKey, err = keyname.AddFilter(client, config.Key)
	if err != nil {
		return nil, fmt.Errorf("bloom: %w", err)
	}
	f.metrics, f.unregister, err = newMetrics(config.Registerer, config.Key, f.trusted)
	if err != nil {
		f.freeKey()
		return nil, fmt.Errorf("bloom: %w", err)
	}
	var ctx context.Context
	ctx, f.stop = context.WithCancel(context.Background())
	f.background.Go(func() { f.maintain(ctx) })
	return f, nil
}

// Check returns the verdict on one id.
func (f *Filter[K]) Check(ctx context.Context, id K) Verdict { return f.check(ctx, []K{id})[0] }

// MayContain reports, for each id, whether its verdict is other than Absent. It fits cache.Config.Filter.
func (f *Filter[K]) MayContain(ctx context.Context, ids []K) []bool {
	may := make([]bool, 0, len(ids))
	for batch := range slices.Chunk(ids, batchSize) {
		for _, verdict := range f.check(ctx, batch) {
			may = append(may, verdict != Absent)
		}
	}
	return may
}

func (f *Filter[K]) check(ctx context.Context, ids []K) []Verdict {
	verdicts := slices.Repeat([]Verdict{Unknown}, len(ids))
	if f.trusted() {
		filterCount, present, err := f.store.check(ctx, hashAll(ids))
		if err != nil && ctx.Err() == nil {
			f.trustedBelow.Store(0)
		}
		ifUnset := Unknown
		if slices.Contains(present, 0) {
			ifUnset = f.verdictIfUnset(ctx, filterCount)
		}
		for i, bit := range present {
			verdicts[i] = [...]Verdict{ifUnset, Maybe}[bit]
		}
	}
	for _, verdict := range verdicts {
		f.metrics.checks.WithLabelValues(string(verdict)).Inc()
	}
	return verdicts
}

// Add puts ids in the filter. Call it after their rows are committed, and before invalidating them in
// a cache. It is safe to repeat. If it fails, the filter finds out by Count and is rebuilt.
func (f *Filter[K]) Add(ctx context.Context, ids ...K) error {
	for batch := range slices.Chunk(ids, batchSize) {
		if err := f.store.run(ctx, f.store.timeout, addScript, hashAll(batch)...).Err(); err != nil {
			f.failedAdds.Add(1)
			return fmt.Errorf("bloom: adding to %q: %w", f.config.Key, err)
		}
	}
	return nil
}

// Wait returns once the filter is built and trusted, or the context has ended.
func (f *Filter[K]) Wait(ctx context.Context) error {
	for !f.trusted() {
		if !bounded.Sleep(ctx, 5*time.Millisecond) {
			return fmt.Errorf("bloom: waiting for %q to be built: %w", f.config.Key, ctx.Err())
		}
	}
	return nil
}

func (f *Filter[K]) trusted() bool { return f.trustedBelow.Load() > f.failedAdds.Load() }

// SetOptions replaces the options. A filter that falls short of them is rebuilt at once. One that is
// larger than needed shrinks at its next rebuild, so replicas that disagree do not undo each other's work.
func (f *Filter[K]) SetOptions(options Options) error {
	options, err := options.complete()
	if err != nil {
		return fmt.Errorf("bloom: %w", err)
	}
	f.options.Store(&options)
	return nil
}

// Close stops the audits and removes the metrics. It leaves the client open and the filter in Redis.
func (f *Filter[K]) Close() {
	f.stop()
	f.background.Wait()
	f.trustedBelow.Store(0)
	f.unregister()
	f.freeKey()
}
