package executor

import (
	"cacheguard.dev/cacheguard/internal/keyspace/action"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

// The methods here decide whether a key is changed. They send nothing to Redis. In a second pass, hold the lock.

// The reasons why a key that is not protected stays for now. Each follows "not" and the action's verb.
const (
	mayBeMistyped  = ": so many keys break this limit that it may be mistyped"
	noTypoGuard    = ": its check names no limit for the typo guard"
	budgetIsSpent  = ": the hourly budget is spent"
	scanCutShort   = ": the scan was cut short"
	tooManyNames   = " yet: one scan holds only so many long names"
	moreThanJudged = " yet: more keys break this limit than the scan had counted"
)

// planned is a change that has passed every test, with the finding that it cures.
type planned struct {
	*finding.Finding
	action.Change
}

// admit returns the changes to make for some findings, and reports the others.
func (j *job) admit(found []finding.Finding) (changes []planned) {
	j.e.mu.Lock()
	defer j.e.mu.Unlock()
	now := j.e.config.Clock.Now()
	for i := range found {
		f := &found[i]
		if outcome := j.hold(f); outcome.Result != "" {
			j.report(f, outcome)
			continue
		}
		change, err := j.action.Prepare(f, now)
		if err != nil {
			j.report(f, j.notChanged(": "+err.Error()))
			continue
		}
		j.quota.take(f.Key.Rule)
		if f.Limit != nil {
			j.guards[f.Limit].left--
		}
		changes = append(changes, planned{f, change})
	}
	return changes
}

// hold returns why a key is not changed in this scan, or the zero Outcome. It records what stood in the way.
func (j *job) hold(f *finding.Finding) finding.Outcome {
	protected := j.protection(f.Key)
	switch {
	case protected.Result != "":
		return protected
	case f.Limit == nil && !f.Kind.HasNoLimit:
		return j.notChanged(noTypoGuard)
	case j.blocks(f.Limit, f.Obvious):
		return j.notChanged(mayBeMistyped)
	case f.Limit != nil && j.guards[f.Limit].left == 0:
		return j.notChanged(moreThanJudged)
	case j.quota.left(f.Key.Rule) == 0:
		// A queue's keys were counted before its first change.
		if j.proposal.SecondPass != nil {
			j.countOverBudget(f.Key.Rule, 1)
		}
		return j.notChanged(budgetIsSpent)
	}
	return finding.Outcome{}
}

// protection returns why a key is not changed whatever the budget, or the zero Outcome. It records what stood in the way.
func (j *job) protection(key *facts.Key) finding.Outcome {
	if removal, gone := j.e.wouldBeGone[key.ID()]; gone {
		return finding.Outcome{Result: removal}
	}
	outcome, obstacle := j.e.protections.check(key, j.action)
	j.note(obstacle)
	if outcome.Result != "" {
		return outcome
	}
	if why := j.action.Spare(key); why != "" {
		return finding.Spared(why)
	}
	return finding.Outcome{}
}

// blocks reports whether the typo guard of a limit, if there is one, holds a key back.
func (j *job) blocks(limit *finding.Limit, obvious bool) bool {
	return limit != nil && j.guards[limit].blocks(obvious)
}

// whyNotReached returns the outcome of a finding that never came up for a change.
func (j *job) whyNotReached(r *match.Rule, limit *finding.Limit) finding.Outcome {
	switch {
	case j.blocks(limit, false):
		return j.notChanged(mayBeMistyped)
	case !j.finished:
		return j.notChanged(scanCutShort)
	case j.quota.left(r) == 0:
		return j.notChanged(budgetIsSpent)
	}
	return j.notChanged(tooManyNames)
}

func (j *job) notChanged(why string) finding.Outcome {
	return finding.Reported("not " + j.action.Past + why)
}

// success returns the outcome of a change that was made, or in a dry run would have been.
func (j *job) success(note string) finding.Outcome {
	if j.e.config.Scan.DryRun {
		return finding.Outcome{Result: j.action.Would, Why: note}
	}
	return finding.Outcome{Result: j.action.Done, Why: note, Resolved: true}
}

// report lists a finding with its outcome. A group's keys are not listed: the group takes the outcome of one that stays.
func (j *job) report(f *finding.Finding, outcome finding.Outcome) {
	switch {
	case f.Group == nil:
		j.lists.of(f.Kind).Add(f, outcome)
	case outcome.Why != "" && outcome.Result != j.success("").Result:
		j.e.record.Groups[f.Group] = outcome
	}
}

func (j *job) note(obstacle Obstacle) { j.e.record.Obstacles = j.e.record.Obstacles.With(obstacle) }

func (j *job) countOverBudget(r *match.Rule, keys int64) {
	j.e.record.Changes[r.Index].OverBudget += keys
	j.overBudget += keys
}
