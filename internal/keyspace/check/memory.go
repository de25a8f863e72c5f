package check

import (
	"cmp"
	"errors"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/check/headroom"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/words"
)

var memoryFull = &finding.Kind{
	Name: v1alpha1.KindMemoryFull, Check: v1alpha1.CheckMemory, Rank: 10, Listed: defaultListed,
	Title: "Memory", Cure: "Memory is full: free some under the largest prefixes, or raise maxmemory. If all of it is a cache, use allkeys-lfu.",
}

// memory finds the servers that refuse writes for want of memory, or soon will.
type memory struct {
	*Config
	proposesNothing
	// evictable is summed for the servers that are nearly full and evict only keys with a TTL.
	evictable map[*facts.Shard]*headroom.Evictable
}

func newMemory(config *Config) Check {
	m := &memory{Config: config, evictable: map[*facts.Shard]*headroom.Evictable{}}
	for _, shard := range config.Scope.Shards {
		if !shard.Replica && headroom.Read(shard, config.Scope.Indexes()).NeedsEvictable() {
			m.evictable[shard] = &headroom.Evictable{Complete: true}
		}
	}
	return m
}

func (m *memory) Needs(db *facts.Database, r *match.Rule) facts.Needs {
	needed := m.evictable[db.Shard] != nil && !r.Ignore
	return facts.Needs{Size: needed, TTL: needed}
}

func (m *memory) Judge(keys []facts.Key, found []finding.Finding) []finding.Finding {
	if len(keys) == 0 {
		return found
	}
	if evictable := m.evictable[keys[0].Database.Shard]; evictable != nil {
		for i := range keys {
			evictable.Add(&keys[i])
		}
	}
	return found
}

func (m *memory) Section(complete bool) Section {
	section := Section{Name: v1alpha1.CheckMemory, Noun: "full server"}
	if !complete {
		return section
	}
	var unknown, noLimit error
	for _, shard := range m.Scope.Shards {
		if shard.InfoErr != nil {
			unknown = shard.InfoErr
			continue
		}
		if err := missingLimit(shard); err != nil {
			noLimit = err
			continue
		}
		var seen headroom.Evictable
		if summed := m.evictable[shard]; summed != nil {
			seen = headroom.Evictable{Bytes: summed.Bytes + shard.EvictableChange, Complete: summed.Complete}
		}
		message, err := headroom.Read(shard, m.Scope.Indexes()).Judge(seen)
		unknown = cmp.Or(err, unknown)
		if message != "" {
			section.Entries = append(section.Entries, serverEntry(memoryFull, shard, message))
			section.Note = cmp.Or(section.Note, "At "+shard.Address+", "+message+".")
		}
	}
	section.Unchecked = words.Because("Whether memory is full could not be checked", cmp.Or(unknown, noLimit))
	if unknown == nil {
		section.UncheckedReason = v1alpha1.ReasonNoMemoryLimit
	}
	return section
}

// missingLimit returns why a server has no limit that it could be judged by, or nil.
func missingLimit(shard *facts.Shard) error {
	switch {
	case shard.Replica:
		return errors.New("a replica ignores maxmemory, so scan its master")
	case shard.Info["maxmemory"] == "":
		return errors.New("the server does not state its limit, so see its provider's metrics")
	case shard.Info.Int("used_memory") <= 0:
		return errors.New("the server does not state what it uses, so see its provider's metrics")
	}
	return nil
}
