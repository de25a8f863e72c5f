package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/words"
)

var slowCommand = &finding.Kind{
	Name: v1alpha1.KindSlowCommand, Check: v1alpha1.CheckSlowCommands, Rank: 100, Listed: defaultListed,
	Title: "Slow commands", Cure: "Slow commands block every other client: use SCAN, HSCAN or a bounded range in place of whole reads.",
}

// lastYear is the last that RFC 3339 can write. A later time, from a broken clock, would make the report unreadable.
const lastYear = 9999

// slowCommands advises on the slow log, with one finding for each command and key, the slowest first.
type slowCommands struct {
	*Config
	judgesNoKeys
}

func newSlowCommands(config *Config) Check { return slowCommands{Config: config} }

func (s slowCommands) Section(bool) Section {
	entries, err := reviewShards(s.Scope.Shards, s.review)
	return Section{Name: v1alpha1.CheckSlowCommands, Noun: "slow command", Entries: entries, Unchecked: words.Because("The slow log may not tell all", err)}
}

func (s slowCommands) review(shard *facts.Shard) (entries []*finding.Entry, _ error) {
	type call struct{ command, key string }
	var calls []call
	runs := map[call][]facts.SlowCommand{}
	slowestFirst := func(a, b facts.SlowCommand) int { return cmp.Compare(b.Duration, a.Duration) }
	for _, run := range slices.SortedStableFunc(slices.Values(shard.SlowLog.Entries), slowestFirst) {
		c := call{run.Command, s.ShowKey(run.Key)}
		if runs[c] == nil {
			calls = append(calls, c)
		}
		runs[c] = append(runs[c], run)
	}
	for _, c := range calls {
		entry := serverEntry(slowCommand, shard, fmt.Sprintf("%s took %s, limit %s", c.command, v1alpha1.Duration(runs[c][0].Duration), s.Scan.SlowCommand))
		if len(runs[c]) > 1 {
			entry.Message += fmt.Sprintf(" (the slowest of %d)", len(runs[c]))
		}
		latest := slices.MaxFunc(runs[c], func(a, b facts.SlowCommand) int { return a.Time.Compare(b.Time) }).Time
		if latest.UTC().Year() > lastYear {
			latest = s.Started
		}
		entry.Key, entry.Time = c.key, &metav1.Time{Time: latest}
		entries = append(entries, entry)
	}
	return entries, cmp.Or(shard.SlowLog.Err, logsTooLittle(shard, s.Scan.SlowCommand))
}

func logsTooLittle(shard *facts.Shard, limit v1alpha1.Duration) error {
	threshold, err := time.ParseDuration(shard.Config["slowlog-log-slower-than"] + "us")
	if err == nil && (threshold < 0 || threshold > limit.Std()) {
		return fmt.Errorf("the server does not log every command that takes %s: set slowlog-log-slower-than %d", limit, limit.Std().Microseconds())
	}
	return nil
}
