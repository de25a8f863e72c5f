package v1alpha1

import "slices"

// Action is what a scan does about a finding.
type Action string

// The actions. All but Report change data.
const (
	ActionReport Action = "Report"
	ActionUnlink Action = "Unlink"
	ActionRepair Action = "Repair"
)

// ActionTerms says how reports name and count the changes of one action.
//
// +kubebuilder:object:generate=false
type ActionTerms struct {
	Action Action
	// Done is the outcome of a change, and Would that of one in a dry run.
	Done, Would Outcome
	// Verb and Past are such as "unlink" and "unlinked". Target is what it is done to, and Unit what counts are of.
	Verb, Past, Target, Unit string
	// These return its counters, of changes that were made and of those that a dry run would make.
	InPrefix func(*Changes) (made, would *int64)
	InReport func(*Report) (made, would *int64)
}

// ChangingActions lists the actions that change data.
var ChangingActions = []ActionTerms{
	{
		Action: ActionUnlink, Done: OutcomeUnlinked, Would: OutcomeWouldUnlink, Verb: "unlink", Past: "unlinked", Target: "big key", Unit: "key",
		InPrefix: func(c *Changes) (made, would *int64) { return &c.Unlinked, &c.WouldUnlink },
		InReport: func(r *Report) (made, would *int64) { return &r.Unlinked, &r.WouldUnlink },
	},
	{
		Action: ActionRepair, Done: OutcomeRepaired, Would: OutcomeWouldRepair, Verb: "repair", Past: "repaired", Target: "TTL", Unit: "TTL",
		InPrefix: func(c *Changes) (made, would *int64) { return &c.Repaired, &c.WouldRepair },
		InReport: func(r *Report) (made, would *int64) { return &r.Repaired, &r.WouldRepair },
	},
}

// Terms returns the terms of one of the ChangingActions.
func (a Action) Terms() ActionTerms {
	return ChangingActions[slices.IndexFunc(ChangingActions, func(terms ActionTerms) bool { return terms.Action == a })]
}

// Count adds one change to a prefix's counts.
func (t ActionTerms) Count(counts *Changes, dryRun bool) {
	made, would := t.InPrefix(counts)
	if dryRun {
		*would++
	} else {
		*made++
	}
}

// Resolves reports whether a finding with this outcome has been cured.
func (o Outcome) Resolves() bool {
	return slices.ContainsFunc(ChangingActions, func(terms ActionTerms) bool { return terms.Done == o })
}

// Add adds other's counts of each action's changes, or with a sign of -1 takes them away.
func (c *Changes) Add(other Changes, sign int64) {
	for _, terms := range ChangingActions {
		made, would := terms.InPrefix(c)
		terms.add(made, would, other, sign)
	}
}

// AddChanges is Changes.Add for the report's totals.
func (r *Report) AddChanges(changes Changes, sign int64) {
	for _, terms := range ChangingActions {
		made, would := terms.InReport(r)
		terms.add(made, would, changes, sign)
	}
}

func (t ActionTerms) add(made, would *int64, changes Changes, sign int64) {
	moreMade, moreWould := t.InPrefix(&changes)
	*made += *moreMade * sign
	*would += *moreWould * sign
}
