package walk

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

const (
	// How many elements MEMORY USAGE visits on a server that samples: unless told otherwise; for a key
	// under maxSize, so that a small answer proves itself exact; and for a fair estimate of a huge key.
	defaultSamples, provingSamples, estimateSamples = 5, 64, 1000
	// A sampled size above this is measured again, since it could distort a prefix's total.
	suspectBytes = 1 << 20
	// The most elements that one pipeline visits, unless a single key has more.
	pipelineSamples = 10_000
	// The longest collection that is measured exactly for the totals alone, with no maxSize to judge.
	totalsSamples = 20_000
	// Longer TTLs would overflow a Duration.
	longestTTL = 200 * 365 * 24 * time.Hour
)

// question is one command about a key.
type question struct {
	name string
	// ask returns the command, or nil if the key does not need it.
	ask    func(*rule.Key) []any
	answer func(*rule.Key, *redis.Cmd)
	refuse func(*rule.Key, error)
}

// Measure fills in what Needs asks for.
func (w *Walker) Measure(ctx context.Context, keys []rule.Key) error {
	_, err := w.measure(ctx, keys)
	return err
}

// measure returns the cost of its first round trip, the only one that every key takes part in.
func (w *Walker) measure(ctx context.Context, keys []rule.Key) (time.Duration, error) {
	cost, err := w.askAll(ctx, keys, w.memory(), w.ttl(), w.frequency())
	if err != nil {
		return 0, err
	}
	var suspects []rule.Key
	var places []int
	floors := map[*rule.Rule]int64{}
	for i := range keys {
		if key := &keys[i]; !key.Gone && w.Needs(key.Rule).Size && w.suspect(key, floors) {
			suspects, places = append(suspects, *key), append(places, i)
		}
	}
	if err := w.examine(ctx, suspects); err != nil {
		return 0, err
	}
	for i, place := range places {
		keys[place] = suspects[i]
	}
	return cost, nil
}

// suspect reports whether a key's memory leaves it open that the key is big.
func (w *Walker) suspect(key *rule.Key, floors map[*rule.Rule]int64) bool {
	floor, known := floors[key.Rule]
	if !known {
		floor = key.Rule.Floor(w.Node.ListsMayBeCompressed)
		floors[key.Rule] = floor
	}
	return key.BytesErr != nil || key.Bytes >= floor || key.TooLarge() ||
		key.Samples > 0 && (key.Rule.Limits.MaxSize > 0 || key.Bytes > suspectBytes)
}

func (w *Walker) examine(ctx context.Context, keys []rule.Key) error {
	for _, q := range []question{keyType, length} {
		if _, err := w.askAll(ctx, keys, q); err != nil {
			return err
		}
	}
	if err := w.measureCloser(ctx, keys); err != nil {
		return err
	}
	_, err := w.askAll(ctx, keys, groups)
	return err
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

// askAll puts the questions about all the keys in one pipeline, and returns its cost.
func (w *Walker) askAll(ctx context.Context, keys []rule.Key, questions ...question) (time.Duration, error) {
	type asked struct {
		key      *rule.Key
		question *question
	}
	commands, sent := make([]redis.Cmder, 0, len(keys)), make([]asked, 0, len(keys))
	for n := range questions {
		q := &questions[n]
		refusal, blocked := w.blocked.Load(q.name)
		for i := range keys {
			key := &keys[i]
			if key.Gone {
				continue
			}
			if args := q.ask(key); args != nil && blocked {
				q.refuse(key, refusal.(error))
			} else if args != nil {
				commands, sent = append(commands, redis.NewCmd(ctx, args...)), append(sent, asked{key, q})
			}
		}
	}
	cost, err := w.Node.Read(ctx, commands)
	if err != nil {
		return 0, err
	}
	for i, command := range commands {
		key, q := sent[i].key, sent[i].question
		switch err := command.Err(); {
		case err == nil:
			q.answer(key, command.(*redis.Cmd))
		case errors.Is(err, redis.Nil), redis.HasErrorPrefix(err, "WRONGTYPE"), redis.HasErrorPrefix(err, "no such key"):
			key.Gone = true
		case q.name == "":
			q.refuse(key, server.Refusal(rule.LengthCommand(key.Type), err))
		default:
			refusal := server.Refusal(q.name, err)
			q.refuse(key, refusal)
			if !server.KeyDenied(err) {
				w.blocked.Store(q.name, refusal)
			}
		}
	}
	return cost, nil
}
