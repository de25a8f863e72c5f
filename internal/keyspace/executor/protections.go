package executor

import (
	"fmt"
	"maps"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/action"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/facts/livestate"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

var consumedStream = finding.Spared("the stream has consumer groups: trim it instead")

// protections knows the keys that no action may change: a TTL destroys a key as surely as an unlink does.
type protections struct {
	policy  *match.Policy
	foreign []match.ForeignPrefix
	// hot holds the keys that this scan's sample, or the baseline's, showed to be hot.
	hot map[facts.ID]bool
}

func newProtections(config *Config) protections {
	p := protections{policy: config.Policy, foreign: config.Foreign, hot: config.Scope.SampledHotKeys()}
	if config.Baseline != nil {
		maps.Copy(p.hot, config.Baseline.Hot)
	}
	return p
}

// check returns why a key must stay as it is, or the zero Outcome. What could not be checked protects the key as well.
// The obstacle is set where a person can remove the cause.
func (p protections) check(key *facts.Key, a *action.Action) (finding.Outcome, Obstacle) {
	if !key.Rule.Allows(a.Action) {
		return finding.Reported("not changed: its rule does not allow it"), Obstacle{}
	}
	if key.Database.Replica {
		return finding.Reported("not changed: the server is a replica"),
			Obstacle{v1alpha1.ReasonReadOnlyReplica, "The server is a replica, so nothing was changed: give the master's address to enforce."}
	}
	if guard := match.OtherGuard(p.foreign, key.Name); guard != "" {
		return finding.Spared(guard + " also governs this key"), Obstacle{v1alpha1.ReasonPrefixConflict,
			fmt.Sprintf("Keys under %s were not changed, because %s also governs them: leave them to one guard.", p.policy.RuleName(key.Rule), guard)}
	}
	switch {
	case !key.MeasuredForChange || !key.LibraryChecked:
		return finding.Spared("it may be a queue or a lock, which its source did not look into"), Obstacle{}
	case key.Type == "":
		return finding.Spared(fmt.Sprintf("it may be a queue or a lock: %v", key.LengthErr)), Obstacle{}
	case key.Library != nil && key.Library.Live && !key.Rule.AllowLiveState:
		return finding.Spared(livestate.WhySpared), Obstacle{}
	case a.OnlyShortens:
		// The key stays for its readers, and the action's script keeps what consumer groups still need.
	case key.Groups > 0:
		return consumedStream, Obstacle{}
	case key.GroupsErr != nil:
		return finding.Spared("the stream may have consumer groups: " + key.GroupsErr.Error()), Obstacle{}
	case key.HotByFrequency() || p.hot[key.ID()]:
		return finding.Spared("the key is hot, and losing it would send its readers to the database"), Obstacle{}
	case key.Database.Traffic.Err != nil || key.FrequencyErr != nil:
		return finding.Spared("it may be hot, which could not be checked"), Obstacle{v1alpha1.ReasonHotKeysUnknown,
			"Keys were not changed, because they may be hot: mend the HotKeys check, or remove hotKeys from the spec."}
	}
	return finding.Outcome{}, Obstacle{}
}
