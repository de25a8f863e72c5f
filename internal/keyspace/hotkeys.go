package keyspace

import (
	"context"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/hot"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
)

// hotKeys is what a scan knows of keys' traffic.
type hotKeys struct {
	found  int64
	listed *tally.Top[*entry]
	// sampled holds the keys that a sample of traffic showed to be hot.
	sampled map[tally.ID]bool
	sources map[*server.Node]v1alpha1.HotKeySource
	// doubt is about a whole server, and doubts about the LFU counters of some keys.
	doubt  map[*server.Node]error
	doubts doubts
}

func newHotKeys() hotKeys {
	return hotKeys{
		listed: tally.NewTop[*entry](listedOthers), sampled: map[tally.ID]bool{},
		sources: map[*server.Node]v1alpha1.HotKeySource{}, doubt: map[*server.Node]error{},
	}
}

// sampleTraffic comes before the walk, whose own commands would distort the sample. A narrowed scan
// needs it only to spare hot keys.
func (s *scan) sampleTraffic(ctx context.Context) error {
	if s.spec.HotKeys == nil || s.Growth != nil && !slices.ContainsFunc(s.rules.All, (*rule.Rule).Unlinks) {
		return nil
	}
	s.begin(PhaseSampling, 0)
	return s.group.Each(ctx, func(ctx context.Context, node *server.Node) error {
		sample, err := hot.Take(ctx, node, *s.spec.HotKeys)
		if err == nil && sample.Source == v1alpha1.HotKeySourceHotkeys && otherDatabases([]*server.Node{node}) != "" {
			sample.Keys, err = s.inOwnDatabase(ctx, sample.Keys)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.hot.sources[node], s.hot.doubt[node] = sample.Source, sample.Doubt
		for _, found := range sample.Keys {
			if key := (rule.Key{Name: found.Name, Rule: s.rules.Match(found.Name)}); !key.Rule.Ignore {
				s.hot.sampled[tally.IDOf(key.Name)] = true
				s.recordHot(node, &key, found)
			}
		}
		return err
	})
}

// inOwnDatabase drops the keys that the scanned database does not hold. HOTKEYS lists those of every database.
func (s *scan) inOwnDatabase(ctx context.Context, keys []hot.Key) ([]hot.Key, error) {
	var names []string
	for _, key := range keys {
		names = append(names, key.Name)
	}
	types, err := s.typesOf(ctx, names)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(keys, func(key hot.Key) bool { return types[key.Name].Val() == "none" }), nil
}

func (s *scan) judgeFrequency(node *server.Node, key *rule.Key) {
	s.hot.doubts.note(key.Rule, key.FrequencyErr)
	if key.Frequency > 0 {
		if found, isHot := hot.ByFrequency(key.Name, key.Frequency, *s.spec.HotKeys); isHot {
			s.recordHot(node, key, found)
		}
	}
}

func (s *scan) recordHot(node *server.Node, key *rule.Key, found hot.Key) {
	s.hot.found++
	s.hot.listed.Offer(tally.IDOf(key.Name), tally.Score{found.Excess}, func() *entry {
		e := s.newEntry(v1alpha1.KindHotKey, node, key, found.Message)
		e.Source = s.hot.sources[node]
		return e
	})
}

func (s *scan) hotCheck() v1alpha1.Check {
	check := newCheck(v1alpha1.CheckHotKeys, s.hot.found, "hot key", s.hotDoubt())
	// Any client that may replicate can announce an address, so the scan does not take its credentials there.
	if slices.ContainsFunc(s.nodes(), func(node *server.Node) bool { return node.Info.Int("connected_slaves") > 0 }) {
		check.Message = strings.TrimSpace(check.Message + " Reads that replicas serve were not sampled.")
	}
	return check
}

// hotDoubt returns why more keys may be hot than were found, or "".
func (s *scan) hotDoubt() string {
	for _, node := range s.nodes() {
		if doubt := s.hot.doubt[node]; doubt != nil {
			return sentence("Hot keys could not be checked", doubt)
		}
	}
	if s.hot.doubts.keys == 0 {
		return ""
	}
	return s.describe(s.hot.doubts, "LFU counter") + " It needs OBJECT FREQ and an LFU maxmemory-policy; or use hotKeys.source Monitor."
}

func (s *scan) usesLFU(node *server.Node) bool {
	return s.hot.sources[node] == v1alpha1.HotKeySourceLFU
}

func (s *scan) isHot(key *rule.Key) bool {
	id := tally.IDOf(key.Name)
	return s.hot.sampled[id] || key.Frequency > 0 && key.Frequency > int64(s.spec.HotKeys.MaxFrequency) ||
		s.Growth != nil && s.Growth.last.memory.hot[id]
}
