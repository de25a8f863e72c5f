// Package action holds the only code that writes to a user's Redis, and only the executor may import it. Each write is
// a script that checks the key again first, so that it acts on the key as it is, and no write is ever sent twice.
package action

import (
	"slices"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
)

// all lists every action.
var all = []*Action{unlink, expire}

// Named returns the action that a rule names, or nil.
func Named(name v1alpha1.Action) *Action {
	if i := slices.IndexFunc(all, func(a *Action) bool { return a.Action == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// Action is one way to change a key. It holds only what sets it apart: the protections, the typo guard, budgets, the
// gate, dry runs and the log are the executor's.
type Action struct {
	v1alpha1.ActionTerms
	Budget *Budget
	// BlockedReason is the reason of a verdict when the typo guard holds the action back.
	BlockedReason string
	// Removes is true if no key has that name afterwards, and Deletes if its value is gone too.
	Removes, Deletes bool
	// OnlyShortens is true if the key keeps its newest elements and its TTL. Such an action may change a hot key, and a
	// stream with consumer groups.
	OnlyShortens bool
	// PipelineSize is how many changes are sent together, after one look at the gate.
	PipelineSize int
	Phase        progress.Phase
	Log          LogLines

	// Spare returns why this action must leave a key that others may change, or "".
	Spare func(*facts.Key) string
	// Prepare works out one change. An error says why there is none to make just now.
	Prepare func(f *finding.Finding, now time.Time) (Change, error)
	// Declined gives the outcome for each reply with which the script leaves a key alone. The zero Outcome drops the finding.
	Declined map[Status]finding.Outcome
}

// LogLines is how the log speaks of an action.
type LogLines struct {
	// Before a change, after one, in place of one in a dry run, and after one that was not seen to be
	// made. After and DryRun may be empty.
	Before, After, DryRun, NotMade string
}

// Change is one call of an action's script, on one key.
type Change struct {
	Key    *facts.Key
	Script string
	// OtherKeys follow the key in the script's KEYS, and must be in its slot.
	OtherKeys []string
	Args      []any
	// Details are pairs of a name and a value, which tell the log what the key was before.
	Details []any
	// Note ends the finding's message, and Warning tells of a side effect once for the whole report.
	Note, Warning string
	// Evictable is how much more memory is in keys with a TTL afterwards.
	Evictable int64
	// Undo, if set, takes back what Prepare had counted on, when the key stays as it was read.
	Undo func()
}

// Budget is an hourly limit on changes, which several actions may share.
type Budget struct {
	Field string
	Left  func(v1alpha1.Ledger, v1alpha1.Scan, time.Time) int64
	Spend func(ledger v1alpha1.Ledger, now time.Time, changes int64) v1alpha1.Ledger
}
