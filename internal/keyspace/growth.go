package keyspace

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/pace"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

const (
	watchPeriod = time.Second
	// The histogram counts elements, not memory. For maxSize, each is assumed to take this much.
	assumedElementBytes = 100
)

// ErrNoEarlyWarning means that growth cannot be watched, and only full scans will find big keys.
var ErrNoEarlyWarning = errors.New("early warning needs INFO keysizes, from Redis 8, and a complete scan of the same servers")

// Growth says that some keys have grown to where they may break a limit.
type Growth struct {
	// Types are the types of those keys, as TYPE names them.
	Types []string

	last *Result
}

// AwaitGrowth watches INFO keysizes until there are more keys of a length that can break a limit than when
// last was scanned. Give the Growth to Scan, with the same spec, and that scan's result to the next call.
// The Report in last may have been cut down by ForStatus.
//
// The rest after a narrowed scan starts at that scan's duration and doubles each time until the next full
// scan, so a server whose keys never stop growing gets only a few.
func AwaitGrowth(ctx context.Context, settings redisconn.Settings, last *Result) (*Growth, error) {
	if last == nil || len(last.memory.keysizes) == 0 {
		return nil, ErrNoEarlyWarning
	}
	types, err := watch(ctx, settings, last.memory)
	if err != nil {
		return nil, err
	}
	return &Growth{Types: types, last: last}, nil
}

// AwaitAnyGrowth is AwaitGrowth for a caller that has no Result, as after a restart. It returns once keys
// have grown since it was called. Follow it with a full scan: a narrowed one needs a Result's counts.
func AwaitAnyGrowth(ctx context.Context, settings redisconn.Settings, spec v1alpha1.CacheGuardSpec) error {
	_, err := watch(ctx, settings, memory{watchFrom: watchFrom(rule.NewBook(spec))})
	return err
}

// watch returns the types that have grown from the remembered histograms, or else from the present ones.
func watch(ctx context.Context, settings redisconn.Settings, m memory) ([]string, error) {
	group, err := server.Connect(ctx, settings, server.Light)
	if err != nil {
		return nil, err
	}
	defer group.Close()
	baselines := map[*server.Node]map[string]server.Histogram{}
	for _, node := range group.Nodes {
		// An operator holds a watch for every guard, so each keeps one connection and no INFO.
		node.Writer.Close()
		node.Info = nil
		baseline := maps.Clone(m.keysizes[node.ID])
		if m.keysizes == nil {
			if baseline, err = keysizes(ctx, node); err != nil {
				return nil, node.Explain(ctx, err)
			}
		}
		if baselines[node] = baseline; baseline == nil {
			return nil, ErrNoEarlyWarning
		}
	}
	for {
		if err := pace.Sleep(ctx, watchPeriod); err != nil {
			return nil, err
		}
		grown := map[string]bool{}
		for node, baseline := range baselines {
			now, err := keysizes(ctx, node)
			if err != nil {
				return nil, node.Explain(ctx, err)
			}
			for keyType, histogram := range now {
				if grew(baseline[keyType], histogram, m.watchFrom[keyType]) {
					grown[keyType] = true
				} else {
					baseline[keyType] = histogram // So that a key which replaces a deleted one counts.
				}
			}
		}
		if len(grown) > 0 && !time.Now().Before(m.restUntil) {
			return slices.Sorted(maps.Keys(grown)), nil
		}
	}
}

// grew reports whether more keys than before reach any bucket from the given one up. A key that shrinks
// into a bucket is no growth.
func grew(before, now server.Histogram, from int) bool {
	var more int64
	for bucket := len(now) - 1; bucket >= from; bucket-- {
		if more += now[bucket] - before[bucket]; more > 0 {
			return true
		}
	}
	return false
}

// keysizes returns a node's histograms, or nil if it has none.
func keysizes(ctx context.Context, node *server.Node) (map[string]server.Histogram, error) {
	reply, err := node.Reader.Info(ctx, "keysizes").Result()
	if server.Fatal(err) {
		return nil, err
	}
	if reply == "" {
		return nil, nil
	}
	return server.ParseInfo(reply).Keysizes(node.Settings.Database), nil
}

// noteKeysizes comes before the walk, so that a key which the walk misses still counts as growth.
func (s *scan) noteKeysizes(ctx context.Context, node *server.Node) error {
	histograms, err := keysizes(ctx, node)
	s.mu.Lock()
	defer s.mu.Unlock()
	if histograms != nil {
		s.big.keysizes[node.ID] = histograms
	}
	return err
}

func (s *scan) forgetKeysize(node *server.Node, key *rule.Key) {
	if histogram, counted := s.big.keysizes[node.ID][key.Type]; counted {
		bucket := server.Bucket(key.Length)
		histogram[bucket] = max(histogram[bucket]-1, 0)
		s.big.keysizes[node.ID][key.Type] = histogram
	}
}

// watchFrom returns, by type, the first bucket whose keys can break some rule's limit.
func watchFrom(rules *rule.Book) map[string]int {
	from := map[string]int{}
	for _, keyType := range []string{rule.String, rule.Hash, rule.List, rule.Set, rule.SortedSet} {
		lowest := int64(math.MaxInt64 - 1)
		for _, r := range rules.All {
			bySize := int64(r.Limits.MaxSize)
			if keyType != rule.String && bySize > 0 {
				bySize = bySize/assumedElementBytes + 1
			}
			for _, limit := range []int64{r.LengthLimit(keyType), bySize} {
				// A declared "" leaves the default rule no keys. The mall bounds its own.
				if limit > 0 && !r.Ignore && !r.Implied && rules.Match(r.Prefix) == r {
					lowest = min(lowest, limit)
				}
			}
		}
		from[keyType] = server.Bucket(lowest + 1)
	}
	return from
}
