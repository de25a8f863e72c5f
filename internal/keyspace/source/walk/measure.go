package walk

import (
	"context"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

const (
	// How many elements MEMORY USAGE visits on a server that samples: for every key, so that a small answer
	// proves itself exact; and for a fair estimate of a huge key.
	firstSamples, estimateSamples = 64, 1000
	// A sampled size above this is measured again, since it could distort a prefix's total.
	remeasureBytes = 1 << 20
	// The most elements that one pipeline visits, unless a single key has more.
	pipelineSamples = 10_000
	// The longest collection that is measured exactly for the report alone, where maxSize decides nothing.
	totalsSamples = 20_000
	// The most streams whose groups one pipeline asks for, since those replies are long.
	groupsInPipeline = 500
	// Longer TTLs would overflow a Duration.
	longestTTL = 200 * 365 * 24 * time.Hour
)

// Measure fills in what the keys' rules need, and returns those that still exist, in any order.
func (w *Walker) Measure(ctx context.Context, keys []facts.Key) ([]facts.Key, error) {
	w.planned.Do(w.plan)
	if _, err := w.firstPass(ctx, keys); err != nil {
		return nil, err
	}
	err := w.detailPass(ctx, keys[w.moveSuspectsLast(keys):])
	return withoutGone(keys), err
}

// moveSuspectsLast puts the keys that need the detail pass after the others, and returns where they start.
func (w *Walker) moveSuspectsLast(keys []facts.Key) int {
	first := len(keys)
	for i := len(keys) - 1; i >= 0; i-- {
		if w.needsDetail(&keys[i]) {
			first--
			keys[i], keys[first] = keys[first], keys[i]
		}
	}
	return first
}

// firstPass is the one round trip that every key takes part in. It returns its cost.
func (w *Walker) firstPass(ctx context.Context, keys []facts.Key) (time.Duration, error) {
	probes := make([]probe, 0, 3)
	if w.needed.Size {
		probes = append(probes, w.memory())
	}
	if w.needed.TTL {
		probes = append(probes, w.ttl())
	}
	if w.needed.frequency {
		probes = append(probes, w.frequency())
	}
	return w.runProbes(ctx, keys, probes...)
}

// needsDetail reports whether a key needs more than the first pass.
func (w *Walker) needsDetail(key *facts.Key) bool {
	plan := &w.plans[key.Rule.Index]
	return !key.Gone && (w.mayBeBig(key) || w.mayHaveFieldTTLs(key) || plan.Protections || plan.Size && w.Node.UnknownModule)
}

// mayBeBig reports whether a key's memory leaves it open that the key is big.
func (w *Walker) mayBeBig(key *facts.Key) bool {
	plan := &w.plans[key.Rule.Index]
	return plan.Size && (key.BytesErr != nil || key.Untrusted || key.Bytes >= plan.floor || key.TooLarge() ||
		key.Samples > 0 && (key.Rule.Limits.MaxSize > 0 || key.Bytes > remeasureBytes))
}

// detailPass asks for the type, the length and whatever else the first pass has left open.
func (w *Walker) detailPass(ctx context.Context, keys []facts.Key) error {
	for _, next := range []probe{w.keyType(), w.length()} {
		if _, err := w.runProbes(ctx, keys, next); err != nil {
			return err
		}
	}
	if err := w.measurePrecisely(ctx, keys); err != nil {
		return err
	}
	for i := range keys {
		key := &keys[i]
		key.MeasuredForChange = w.plans[key.Rule.Index].Protections || key.Rule.ChangesBigKeys() && key.Big()
	}
	for some := range slices.Chunk(keys, groupsInPipeline) {
		if _, err := w.runProbes(ctx, some, w.groups()); err != nil {
			return err
		}
	}
	return w.readFieldTTLs(ctx, keys)
}

// measurePrecisely sends the only commands whose cost grows with a key. It sends one short pipeline at a time
// for the whole walk, or the server would run several back to back while its other clients wait.
func (w *Walker) measurePrecisely(ctx context.Context, keys []facts.Key) error {
	if !slices.ContainsFunc(keys, func(key facts.Key) bool { return preciseSamples(&key) > 0 }) {
		return nil
	}
	if err := w.precise.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer w.precise.Release(1)
	for len(keys) > 0 {
		n := 0
		for visited := int64(0); n < len(keys); n++ {
			more := min(preciseSamples(&keys[n]), keys[n].Length)
			if visited > 0 && visited+more > pipelineSamples {
				break
			}
			visited += more
		}
		if _, err := w.runProbes(ctx, keys[:n], preciseMemory); err != nil {
			return err
		}
		keys = keys[n:]
	}
	return nil
}
