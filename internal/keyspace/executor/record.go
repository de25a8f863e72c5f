package executor

import (
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

// Record is what became of a scan's findings.
type Record struct {
	// Lists holds the findings about keys, and Groups the outcome for each group whose keys were proposed for a change.
	Lists  []*finding.List
	Groups map[*finding.Group]finding.Outcome
	// Changes counts them by rule. ChangesByClass counts those for the kinds of finding that partial scans look for.
	Changes        []v1alpha1.Changes
	ChangesByClass map[facts.Class]v1alpha1.Changes
	facts.Effects
	Obstacles Obstacles
	// Warning tells of a side effect of the changes.
	Warning string
}

func newRecord(rules *match.Rules) Record {
	return Record{
		Groups: map[*finding.Group]finding.Outcome{}, Changes: make([]v1alpha1.Changes, len(rules.All)),
		ChangesByClass: map[facts.Class]v1alpha1.Changes{}, Evictable: map[*facts.Shard]int64{},
	}
}

// Obstacle is one reason why changes were held back, with what to do about it.
type Obstacle struct{ Reason, Message string }

// Obstacles holds one message for each reason, the gravest first.
type Obstacles []Obstacle

// lesserReasons is the order of the reasons that come after the typo guard's.
var lesserReasons = []string{
	v1alpha1.ReasonChangeFailed, v1alpha1.ReasonPrefixConflict, v1alpha1.ReasonReadOnlyReplica, v1alpha1.ReasonHotKeysUnknown, v1alpha1.ReasonBudgetExhausted,
}

// With returns the obstacles and those of the added ones whose reason is new.
func (o Obstacles) With(added ...Obstacle) Obstacles {
	for _, obstacle := range added {
		if obstacle.Reason == "" || slices.ContainsFunc(o, func(known Obstacle) bool { return known.Reason == obstacle.Reason }) {
			continue
		}
		o = append(slices.Clone(o), obstacle)
		slices.SortStableFunc(o, func(a, b Obstacle) int {
			return slices.Index(lesserReasons, a.Reason) - slices.Index(lesserReasons, b.Reason)
		})
	}
	return o
}

// lists holds one list for each kind of finding.
type lists struct {
	policy *match.Policy
	all    []*finding.List
}

// of returns the list of a kind, which it adds if there is none.
func (l *lists) of(kind *finding.Kind) *finding.List {
	for _, list := range l.all {
		if list.Kind == kind {
			return list
		}
	}
	added := finding.NewList(kind, l.policy)
	l.all = append(l.all, added)
	return added
}
