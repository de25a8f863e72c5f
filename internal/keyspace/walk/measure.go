package walk

import (
	"context"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/rule"
)

const (
	// How many elements MEMORY USAGE visits on a server that samples: for every key, so that a small answer
	// proves itself exact; and for a fair estimate of a huge key.
	surveySamples, estimateSamples = 64, 1000
	// A sampled size above this is measured again, since it could distort a prefix's total.
	suspectBytes = 1 << 20
	// The most elements that one pipeline visits, unless a single key has more.
	pipelineSamples = 10_000
	// The longest collection that is measured exactly for the report alone, where maxSize decides nothing.
	totalsSamples = 20_000
	// The most streams whose groups one pipeline asks for, since those replies are long.
	groupsInPipeline = 500
	// Longer TTLs would overflow a Duration.
	longestTTL = 200 * 365 * 24 * time.Hour
)

// Measure fills in what the keys' rules need.
func (w *Walker) Measure(ctx context.Context, keys []rule.Key) error {
	w.planned.Do(w.plan)
	if _, err := w.survey(ctx, keys); err != nil {
		return err
	}
	var suspects []rule.Key
	var places []int
	for i := range keys {
		if w.suspect(&keys[i]) {
			suspects, places = append(suspects, keys[i]), append(places, i)
		}
	}
	if err := w.examine(ctx, suspects); err != nil {
		return err
	}
	for i, place := range places {
		keys[place] = suspects[i]
	}
	return nil
}

// survey is the one round trip that every key takes part in. It returns its cost.
func (w *Walker) survey(ctx context.Context, keys []rule.Key) (time.Duration, error) {
	questions := make([]question, 0, 3)
	if w.needed.Size {
		questions = append(questions, w.memory())
	}
	if w.needed.TTL {
		questions = append(questions, w.ttl())
	}
	if w.needed.Frequency {
		questions = append(questions, w.frequency())
	}
	return w.askAll(ctx, keys, questions...)
}

// suspect reports whether a key needs more than the survey.
func (w *Walker) suspect(key *rule.Key) bool {
	plan := &w.plans[key.Rule.Index]
	return !key.Gone && (w.mayBeBig(key) || w.mayHaveFieldTTLs(key) || plan.Protections || plan.Size && w.Node.UnknownModule)
}

// mayBeBig reports whether a key's memory leaves it open that the key is big.
func (w *Walker) mayBeBig(key *rule.Key) bool {
	plan := &w.plans[key.Rule.Index]
	return plan.Size && (key.BytesErr != nil || key.Untrusted || key.Bytes >= plan.floor || key.TooLarge() ||
		key.Samples > 0 && (key.Rule.Limits.MaxSize > 0 || key.Bytes > suspectBytes))
}

// examine asks what only suspects are asked.
func (w *Walker) examine(ctx context.Context, keys []rule.Key) error {
	for _, q := range []question{w.keyType(), w.length()} {
		if _, err := w.askAll(ctx, keys, q); err != nil {
			return err
		}
	}
	if err := w.measureCloser(ctx, keys); err != nil {
		return err
	}
	for some := range slices.Chunk(keys, groupsInPipeline) {
		if _, err := w.askAll(ctx, some, w.groups()); err != nil {
			return err
		}
	}
	return w.readFieldTTLs(ctx, keys)
}

// measureCloser sends the only commands whose cost grows with a key. It sends one short pipeline at a time
// for the whole walk, or the server would run several back to back while its other clients wait.
func (w *Walker) measureCloser(ctx context.Context, keys []rule.Key) error {
	if !slices.ContainsFunc(keys, func(key rule.Key) bool { return closerSamples(&key) > 0 }) {
		return nil
	}
	w.closer.Lock()
	defer w.closer.Unlock()
	for len(keys) > 0 {
		n := 0
		for visited := int64(0); n < len(keys); n++ {
			more := min(closerSamples(&keys[n]), keys[n].Length)
			if visited > 0 && visited+more > pipelineSamples {
				break
			}
			visited += more
		}
		if _, err := w.askAll(ctx, keys[:n], closerMemory); err != nil {
			return err
		}
		keys = keys[n:]
	}
	return nil
}
