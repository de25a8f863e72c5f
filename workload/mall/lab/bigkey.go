package lab

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

const (
	bigHash    = "mall:big:hash"
	partPrefix = "mall:big:part:"
	bigFields  = 20_000
	parts      = 200
	// bigKeyTTL outlasts the default interval between scans.
	bigKeyTTL = 15 * time.Minute
)

type hashSize struct {
	Fields int64 `json:"fields"`
	Bytes  int64 `json:"bytes"`
}

type bigKeyResult struct {
	Keys    int      `json:"keys"`
	Total   hashSize `json:"total"`
	Largest hashSize `json:"largest"`
	// Limit is a scan's default for the fields of one hash.
	Limit int32 `json:"limit"`
}

// bigKey stores the same fields in one hash, or in many. Runs share these keys, but each hash is written and
// measured in one transaction, with the same contents.
func (r *run) bigKey(ctx context.Context) (any, error) {
	keys := []string{bigHash}
	if !r.naive {
		keys = partKeys()
	}
	sizes := make([]hashSize, len(keys))
	err := inParallel(ctx, len(keys), 8, func(ctx context.Context, i int) (err error) {
		sizes[i], err = r.writeHash(ctx, keys[i], i, len(keys))
		return err
	})
	result := bigKeyResult{Keys: len(keys), Limit: v1alpha1.DefaultBigKey().MaxHashFields}
	for _, size := range sizes {
		result.Total = hashSize{result.Total.Fields + size.Fields, result.Total.Bytes + size.Bytes}
		result.Largest = hashSize{max(result.Largest.Fields, size.Fields), max(result.Largest.Bytes, size.Bytes)}
	}
	r.suggest("HLEN %s", keys[0])
	r.suggest("MEMORY USAGE %s SAMPLES 0", keys[0])
	return result, err
}

func partKeys() []string {
	keys := make([]string, parts)
	for i := range keys {
		keys[i] = keyOf(partPrefix, int64(i))
	}
	return keys
}

// writeHash replaces a hash with every step-th field from first on.
func (r *run) writeHash(ctx context.Context, key string, first, step int) (hashSize, error) {
	var fields []string
	for i := first; i < bigFields; i += step {
		fields = append(fields, "user:"+strconv.Itoa(i), "last seen in aisle "+strconv.Itoa(i%40))
	}
	var length, memory *redis.IntCmd
	_, err := r.Redis.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.Unlink(ctx, key)
		tx.HSet(ctx, key, fields)
		tx.Expire(ctx, key, bigKeyTTL+time.Duration(first)*time.Second)
		length, memory = tx.HLen(ctx, key), tx.MemoryUsage(ctx, key, 0)
		return nil
	})
	return hashSize{length.Val(), memory.Val()}, err
}

type bigKeyState struct {
	// HashTTL is in seconds, and 0 once the big hash is gone.
	HashTTL float64 `json:"hashTTL"`
	Parts   int64   `json:"parts"`
}

// bigKeyState lets the page watch for a scan's verdict.
func (l *lab) bigKeyState(request *http.Request) (any, error) {
	ctx := request.Context()
	var state bigKeyState
	replies, err := l.Redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range partKeys() {
			pipe.Exists(ctx, key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, reply := range replies {
		state.Parts += reply.(*redis.IntCmd).Val()
	}
	state.HashTTL, err = l.secondsLeft(ctx, bigHash)
	return state, err
}
