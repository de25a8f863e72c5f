package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/words"
)

var riskySetting = &finding.Kind{Name: v1alpha1.KindServerConfig, Check: v1alpha1.CheckServerConfig, Rank: 110, Listed: defaultListed, Title: "Server advice"}

// serverConfig advises on a server's settings, the gravest first. Each piece of advice carries its own cure.
type serverConfig struct {
	*Config
	judgesNoKeys
}

func newServerConfig(config *Config) Check { return serverConfig{Config: config} }

func (s serverConfig) Section(bool) Section {
	entries, err := reviewShards(s.Scope.Shards, reviewSettings)
	return Section{Name: v1alpha1.CheckServerConfig, Noun: "risky setting", Entries: entries, Unchecked: words.Because("Not every setting could be reviewed", err)}
}

func reviewSettings(shard *facts.Shard) (entries []*finding.Entry, _ error) {
	messages := reviewAccess(shard.Access)
	if shard.InfoErr == nil {
		messages = append(messages, memoryLimit(shard), persistence(shard), eviction(shard), fragmentation(shard), replication(shard))
	}
	if shard.Config["lazyfree-lazy-expire"] == "no" {
		messages = append(messages, "lazy expiry is off, so a big collection blocks the server when it expires: set lazyfree-lazy-expire yes")
	}
	for _, message := range messages {
		if message != "" {
			entries = append(entries, serverEntry(riskySetting, shard, message))
		}
	}
	return entries, cmp.Or(shard.InfoErr, shard.ConfigErr, shard.Access.Err)
}

func reviewAccess(access facts.Access) (messages []string) {
	if access.NoPassword {
		messages = append(messages, "the server accepts clients without a password: set requirepass, or turn the default user off")
	}
	cure := func(command string) string { return "deny it with the ACL rule -" + strings.ToLower(command) }
	for _, command := range access.Allowed {
		messages = append(messages, fmt.Sprintf("the default user may run %s: %s", command, cure(command)))
	}
	for _, command := range access.Enabled {
		messages = append(messages, fmt.Sprintf("%s is enabled: unless that is done, %s", command, cure(command)))
	}
	return messages
}

// Fragmentation counts when the process holds half again what it uses, and that is this many bytes.
const fragmentedBytes = 100 << 20

func memoryLimit(shard *facts.Shard) string {
	if shard.Info["maxmemory"] != "0" {
		return ""
	}
	return "maxmemory is not set, so Redis grows until the system kills it: set it below the memory that the server has"
}

func eviction(shard *facts.Shard) string {
	policy, databases := shard.Info["maxmemory_policy"], shard.Info.Databases()
	expiring := slices.ContainsFunc(databases, func(db facts.DatabaseCounts) bool { return db.Expires > 0 })
	switch {
	case shard.Info.Int("maxmemory") == 0:
	case policy == "noeviction":
		return "maxmemory-policy is noeviction, so writes fail when memory is full: for a cache, use allkeys-lfu or allkeys-lru"
	case strings.HasPrefix(policy, "volatile-") && len(databases) > 0 && !expiring:
		return "maxmemory-policy evicts only keys with a TTL, and no key has one: give keys TTLs, or use an allkeys policy"
	}
	return ""
}

func fragmentation(shard *facts.Shard) string {
	used, held := shard.Info.Int("used_memory"), shard.Info.Int("used_memory_rss")
	if held-used < max(fragmentedBytes, used/2) {
		return ""
	}
	cure := "set activedefrag yes"
	if !strings.HasPrefix(shard.Info["mem_allocator"], "jemalloc") {
		cure = "activedefrag needs jemalloc, so fail over to a replica and restart it"
	}
	return fmt.Sprintf("memory is fragmented (%s held for %s of data): %s", words.Bytes(held), words.Bytes(used), cure)
}

func persistence(shard *facts.Shard) string {
	save, known := shard.Config["save"]
	switch {
	case shard.Info["rdb_last_bgsave_status"] == "err":
		return "the last RDB snapshot failed, which can stop writes: check the server's log and disk"
	case shard.Info["aof_last_write_status"] == "err" || shard.Info["aof_last_bgrewrite_status"] == "err":
		return "the append-only file could not be written: check the server's log and disk"
	case known && save == "" && shard.Info["aof_enabled"] == "0":
		return "persistence is off, so a restart empties the server: unless it is only a cache, set appendonly yes or save"
	}
	return ""
}

func replication(shard *facts.Shard) string {
	if shard.Replica || shard.Info["connected_slaves"] != "0" {
		return ""
	}
	return "the master has no replica, so nothing can take over when it fails: add one"
}
