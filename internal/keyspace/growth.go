package keyspace

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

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
//
// The rest after a narrowed scan starts at that scan's duration and doubles each time until the next full
// scan, so a server whose keys never stop growing gets only a few.
func AwaitGrowth(ctx context.Context, settings redisconn.Settings, last *Result) (*Growth, error) {
	if last == nil || len(last.memory.keysizes) == 0 {
		return nil, ErrNoEarlyWarning
	}
	group, err := server.Connect(ctx, settings)
	if err != nil {
		return nil, err
	}
	defer group.Close()
	baselines := map[*server.Node]map[string]server.Histogram{}
	for _, node := range group.Nodes {
		if baselines[node] = maps.Clone(last.memory.keysizes[node.ID]); baselines[node] == nil {
			return nil, ErrNoEarlyWarning
		}
	}
	for {
		if err := pace.Sleep(ctx, watchPeriod); err != nil {
			return nil, err
		}
		var grown sync.Map
		err := group.Each(ctx, func(ctx context.Context, node *server.Node) error {
			now, err := keysizes(ctx, node)
			for keyType, histogram := range now {
				if grew(baselines[node][keyType], histogram, last.memory.watchFrom[keyType]) {
					grown.Store(keyType, true)
				} else {
					baselines[node][keyType] = histogram // So that a key which replaces a deleted one counts.
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		growth := &Growth{last: last}
		for keyType := range grown.Range {
			growth.Types = append(growth.Types, keyType.(string))
		}
		if len(growth.Types) > 0 && !time.Now().Before(last.memory.restUntil) {
			slices.Sort(growth.Types)
			return growth, nil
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
func (s *scan) watchFrom() map[string]int {
	from := map[string]int{}
	for _, keyType := range []string{rule.String, rule.Hash, rule.List, rule.Set, rule.SortedSet} {
		lowest := int64(math.MaxInt64 - 1)
		for _, r := range s.rules.All {
			bySize := int64(r.Limits.MaxSize)
			if keyType != rule.String && bySize > 0 {
				bySize = bySize/assumedElementBytes + 1
			}
			for _, limit := range []int64{r.LengthLimit(keyType), bySize} {
				// A declared "" leaves the default rule no keys.
				if limit > 0 && !r.Ignore && s.rules.Match(r.Prefix) == r {
					lowest = min(lowest, limit)
				}
			}
		}
		from[keyType] = server.Bucket(lowest + 1)
	}
	return from
}
