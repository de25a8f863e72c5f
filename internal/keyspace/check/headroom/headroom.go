// Package headroom judges whether a server refuses writes for want of memory, or soon will. It does no I/O.
package headroom

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

const (
	// A server is full when what it cannot evict takes this share of maxmemory.
	fullPercent = 90
	// From this share on a scan sums the evictable keys, in case the server fills up meanwhile.
	nearlyFullPercent = 80
)

// Memory is what INFO says of a server's memory.
type Memory struct {
	Used, Max int64
	Policy    string
	// Volatile is true if a key can be evicted once it has a TTL, and not before.
	Volatile bool
	// Keys and WithTTL count the keys of every database, and WithTTLElsewhere those of the ones not scanned.
	Keys, WithTTL, WithTTLElsewhere int64
	// Uncounted is true if INFO does not give those counts.
	Uncounted bool
}

// dragonflyPolicies holds the policy that each of Dragonfly's modes amounts to.
var dragonflyPolicies = map[string]string{"cache": "allkeys-lfu", "store": "noeviction"}

// Read returns the memory of a server on which the given databases are scanned.
func Read(shard *facts.Shard, databases []int) Memory {
	info := shard.Info
	m := Memory{
		Max: info.Int("maxmemory"), Policy: info["maxmemory_policy"], Volatile: shard.EvictsKeysWithTTL(),
		Used: info.Int("used_memory") - info.Int("mem_not_counted_for_evict"),
	}
	m.Uncounted = !info.ListsDatabases()
	if mode := info["cache_mode"]; mode != "" {
		m.Policy, m.Volatile = dragonflyPolicies[mode], false
	}
	for _, db := range info.Databases() {
		m.Keys, m.WithTTL = m.Keys+db.Keys, m.WithTTL+db.Expires
		if !slices.Contains(databases, db.Index) {
			m.WithTTLElsewhere += db.Expires
		}
	}
	return m
}

// Evictable is the memory of the scanned keys that have a TTL.
type Evictable struct {
	Bytes int64
	// Complete is true if every key of the scanned database was looked at.
	Complete bool
}

// Add counts a key.
func (e *Evictable) Add(key *facts.Key) {
	switch {
	case key.ReadAt.IsZero() || key.BytesErr != nil || key.Untrusted:
		e.Complete = false
	case key.TTL != facts.NoTTL:
		e.Bytes += key.Bytes
	}
}

// NeedsEvictable reports whether Judge may need to know the memory of the keys that have a TTL.
func (m Memory) NeedsEvictable() bool {
	return m.Volatile && m.reaches(m.Used, nearlyFullPercent)
}

// Judge returns a finding's message if the server is full, or why that cannot be told.
func (m Memory) Judge(seen Evictable) (message string, unknown error) {
	if m.Max <= 0 || !m.reaches(m.Used, fullPercent) {
		return "", nil
	}
	var cause string
	switch {
	case m.Policy == "noeviction":
		cause = "evicts nothing"
	case !m.Volatile && !strings.HasPrefix(m.Policy, "allkeys-"):
		return "", fmt.Errorf("%s, and INFO names no eviction policy of Redis's, so see its provider's metrics", m.usage())
	case m.Keys == 0 && !m.Uncounted:
		cause = "has no key to evict"
	case !m.Volatile, m.WithTTL == m.Keys && !m.Uncounted, !m.reaches(m.Used-seen.Bytes, fullPercent):
		return "", nil
	case m.Uncounted:
		return "", fmt.Errorf("%s, and INFO does not say how many keys have a TTL for %s to evict", m.usage(), keyname.Printable(m.Policy))
	case m.WithTTL == 0:
		cause = "evicts only keys with a TTL, and none has one"
	case seen.Complete && m.WithTTLElsewhere == 0:
		cause = "evicts only keys with a TTL, and those take " + size(seen.Bytes)
	case m.overLimit():
		cause = "evicts only keys with a TTL, and finds too few"
	default:
		return "", fmt.Errorf("%s, and too little of what this scan measured has a TTL for %s to evict; "+
			"keys that it ignores, or other databases, may hold enough", m.usage(), keyname.Printable(m.Policy))
	}
	effect := "writes will soon fail"
	if m.Used > m.Max {
		effect = "writes fail"
	}
	return fmt.Sprintf("%s and %s %s, so %s", m.usage(), keyname.Printable(m.Policy), cause, effect), nil
}

// overLimit allows for the memory that answering INFO takes: a server that evicts stays at its limit.
func (m Memory) overLimit() bool { return m.Used > m.Max+max(m.Max/100, 1<<20) }

func (m Memory) reaches(bytes int64, percent float64) bool { return m.percent(bytes) >= percent }

func (m Memory) percent(bytes int64) float64 { return 100 * float64(bytes) / float64(m.Max) }

func (m Memory) usage() string {
	return fmt.Sprintf("memory is %.0f%% full (%s of %s)", m.percent(m.Used), size(m.Used), size(m.Max))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
