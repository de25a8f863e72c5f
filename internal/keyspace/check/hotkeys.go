package check

import (
	"cmp"
	"fmt"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/words"
)

var hotKey = &finding.Kind{
	Name: v1alpha1.KindHotKey, Check: v1alpha1.CheckHotKeys, Rank: 30, Listed: defaultListed,
	Title: "Hot keys", Cure: "Hot keys: cache them in each client, or copy them under several names. Deleting one sends all its traffic to the database.",
}

// hotKeys finds the keys that take too much traffic, by a sample of it or by their LFU counters.
type hotKeys struct {
	*Config
	proposesNothing
	unchecked unchecked
}

func newHotKeys(config *Config) Check {
	if config.HotKeys == nil {
		return nil
	}
	return &hotKeys{Config: config}
}

// Needs asks for sizes, because a source reads LFU counters with them.
func (h *hotKeys) Needs(_ *facts.Database, r *match.Rule) facts.Needs {
	return facts.Needs{Size: !r.Ignore}
}

func (h *hotKeys) Judge(keys []facts.Key, found []finding.Finding) []finding.Finding {
	for i := range keys {
		key := &keys[i]
		h.unchecked.add(key.Rule, key.FrequencyErr)
		if key.HotByFrequency() {
			excess := key.Frequency * 100 / key.Database.Traffic.MaxFrequency
			found = append(found, finding.Finding{Kind: hotKey, Key: key, Severity: [2]int64{excess}, Describe: describeFrequency})
		}
	}
	return found
}

func describeFrequency(key *facts.Key) string {
	return fmt.Sprintf("LFU counter %d, limit %d", key.Frequency, key.Database.Traffic.MaxFrequency)
}

func (h *hotKeys) Section(bool) Section {
	section := Section{Name: v1alpha1.CheckHotKeys, Noun: "hot key"}
	for _, db := range h.Scope.Databases {
		for _, hot := range db.Traffic.Hot {
			key := &facts.Key{Name: hot.Name, Database: db, Rule: h.Rules.Match(hot.Name)}
			if !key.Rule.Ignore {
				describe := func(*facts.Key) string { return hot.Message }
				section.Findings = append(section.Findings, finding.Finding{Kind: hotKey, Key: key, Severity: [2]int64{hot.Excess}, Describe: describe})
			}
		}
		section.Unchecked = cmp.Or(section.Unchecked, words.Because("Hot keys could not be checked", db.Traffic.Err))
		// Any client that may replicate can announce an address, so the scan does not take its credentials there.
		if db.Info.Int("connected_slaves") > 0 {
			section.Note = "Reads that replicas serve were not sampled."
		}
	}
	if section.Unchecked == "" && h.unchecked.keys > 0 {
		section.Unchecked = h.unchecked.describe(h.Policy, "LFU counter") + " It needs OBJECT FREQ and an LFU maxmemory-policy; or use hotKeys.source Monitor."
	}
	return section
}
