// Package keysizes watches INFO keysizes, a histogram of key lengths, for keys that grow to where they may break a limit.
package keysizes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

const (
	// Period is how often the histograms are read.
	Period = time.Second
	// The histogram counts elements, not memory. For maxSize, each is assumed to take this much.
	assumedElementBytes = 100
)

// ErrUnavailable means that growth cannot be watched, and only full scans will find big keys.
var ErrUnavailable = errors.New("early warning needs INFO keysizes, from Redis 8, a limit to watch for, and a complete scan of the same servers")

// Watch says what growth to wait for.
type Watch struct {
	Rules *match.Rules
	// Since is what growth is measured from. Nil is the present.
	Since *facts.Baseline
	// Await returns no growth before this time on the clock, which is the system's if it is nil.
	NotBefore time.Time
	Clock     clock.PassiveClock
	// OnStart, if set, is called once growth is being watched.
	OnStart func()
}

// CanWatch reports whether some rule has a limit that the histograms can show to be broken.
func CanWatch(rules *match.Rules) bool { return len(firstBuckets(rules)) > 0 }

// Await returns the types, as TYPE names them, of which more keys than before have a length that can break a limit.
func Await(ctx context.Context, settings redisconn.Settings, watch Watch) ([]string, error) {
	if !CanWatch(watch.Rules) || watch.Since != nil && len(watch.Since.Keysizes) == 0 {
		return nil, ErrUnavailable
	}
	group, err := server.Connect(ctx, settings, server.Light)
	if err != nil {
		return nil, err
	}
	defer group.Close()
	histograms, err := startingPoint(ctx, group, watch.Since)
	if err != nil {
		return nil, err
	}
	if watch.OnStart != nil {
		watch.OnStart()
	}
	buckets, now := firstBuckets(watch.Rules), cmp.Or[clock.PassiveClock](watch.Clock, clock.RealClock{}).Now
	for {
		if err := pace.Sleep(ctx, Period); err != nil {
			return nil, err
		}
		grown, err := poll(ctx, histograms, buckets)
		if err != nil || len(grown) > 0 && !now().Before(watch.NotBefore) {
			return grown, err
		}
	}
}

// nodeHistograms holds each node's histograms, by type.
type nodeHistograms map[*server.Node]map[string]facts.Histogram

func startingPoint(ctx context.Context, group *server.Group, since *facts.Baseline) (nodeHistograms, error) {
	histograms := nodeHistograms{}
	for _, node := range group.Nodes {
		var err error
		if since == nil {
			histograms[node], err = Read(ctx, node)
		} else {
			histograms[node] = maps.Clone(since.Keysizes[node.ID])
		}
		if err != nil {
			return nil, node.Explain(ctx, err)
		}
		if histograms[node] == nil {
			return nil, ErrUnavailable
		}
		// An operator holds a watch for every guard, so each keeps one connection and no INFO.
		node.Writer.Close()
		node.Info = nil
	}
	return histograms, nil
}

// poll returns the types that have grown. It updates the histograms of the others, so that a key which replaces a
// deleted one counts.
func poll(ctx context.Context, histograms nodeHistograms, firstBuckets map[string]int) ([]string, error) {
	grown := map[string]bool{}
	for node, before := range histograms {
		section, err := readSection(ctx, node)
		if err != nil {
			return nil, node.Explain(ctx, err)
		}
		if len(section) == 0 {
			return nil, ErrUnavailable
		}
		for keyType, now := range section.Keysizes(node.Settings.Database) {
			if from, watched := firstBuckets[keyType]; watched && grew(before[keyType], now, from) {
				grown[keyType] = true
			} else {
				before[keyType] = now
			}
		}
	}
	return slices.Sorted(maps.Keys(grown)), nil
}

// grew reports whether more keys than before reach any bucket from the given one up. A key that shrinks
// into a bucket is no growth.
func grew(before, now facts.Histogram, from int) bool {
	var more int64
	for bucket := len(now) - 1; bucket >= from; bucket-- {
		more += now[bucket] - before[bucket]
		if more > 0 {
			return true
		}
	}
	return false
}

// Read returns the histograms of a node that has just been identified, or nil if it keeps none.
func Read(ctx context.Context, node *server.Node) (map[string]facts.Histogram, error) {
	if !node.KeepsKeysizes {
		return nil, nil
	}
	section, err := readSection(ctx, node)
	// A proxy may answer for a section itself, though it passes on a plain INFO.
	if len(section) == 0 || node.Info.HasKeysizes() && !section.HasKeysizes() {
		return nil, err
	}
	return section.Keysizes(node.Settings.Database), nil
}

// readSection returns INFO's keysizes section, which is empty if the server will not give it.
func readSection(ctx context.Context, node *server.Node) (facts.Info, error) {
	reply, err := server.As[string](node.Ask(ctx, "INFO", "keysizes"))
	if server.Fatal(err) {
		return nil, err
	}
	return facts.ParseInfo(reply), nil
}

// firstBuckets returns, by type, the first bucket whose keys can break some rule's limit. A type with no limit is left out.
func firstBuckets(rules *match.Rules) map[string]int {
	from := map[string]int{}
	for _, keyType := range []string{facts.String, facts.Hash, facts.List, facts.Set, facts.SortedSet} {
		lowest := int64(math.MaxInt64)
		for _, r := range rules.All {
			bySize := int64(r.Limits.MaxSize)
			if keyType != facts.String && bySize > 0 {
				bySize = bySize/assumedElementBytes + 1
			}
			for _, limit := range []int64{facts.LengthLimit(&r.Limits, keyType), bySize} {
				// A declared "" leaves the default rule no keys. Whoever implies a rule bounds its keys.
				if limit > 0 && !r.Ignore && !r.Implied && rules.Match(r.Prefix) == r {
					lowest = min(lowest, limit)
				}
			}
		}
		if lowest < math.MaxInt64 {
			from[keyType] = facts.Bucket(lowest + 1)
		}
	}
	return from
}
