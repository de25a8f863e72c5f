package executor

import (
	"context"
	"fmt"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/action"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/words"
)

// job carries out one proposal. Its keys come from the queue, or else from a second pass.
type job struct {
	e        *Executor
	proposal *finding.Proposal
	action   *action.Action
	lists    lists
	guards   map[*finding.Limit]*typoGuard
	queue    *queue
	// unguarded counts, by rule, the keys to change that no typo guard counts.
	unguarded []int64

	quota      quota
	overBudget int64
	finished   bool
}

func newJob(e *Executor, proposal *finding.Proposal) *job {
	rules := e.config.Rules
	j := &job{
		e: e, proposal: proposal, action: action.Named(proposal.Action), lists: lists{policy: e.config.Policy},
		quota: quota{shares: make([]int64, len(rules.All))}, guards: map[*finding.Limit]*typoGuard{}, unguarded: make([]int64, len(rules.All)),
	}
	// The typo guard may pass over some of the first few.
	j.queue = newQueue(rules, int(e.budgets.left(j.action.Budget))+TypoAllowance)
	for _, limit := range proposal.Limits {
		j.guards[limit] = e.budgets.newGuard(limit)
	}
	return j
}

// receive takes a finding from the first pass, and returns its candidate if it was queued.
func (j *job) receive(f *finding.Finding) *candidate {
	// Until its second pass, too little is known of a key to tell whether it is protected.
	deferred := j.proposal.SecondPass != nil
	var outcome finding.Outcome
	if !deferred {
		outcome = j.protection(f.Key)
	}
	protected := outcome.Result != ""
	if f.Limit != nil {
		j.guards[f.Limit].see(f, protected)
	} else if !protected {
		j.unguarded[f.Key.Rule.Index]++
	}
	if deferred || protected {
		j.report(f, outcome)
		return nil
	}
	kept, dropped := j.queue.add(f)
	if dropped != nil {
		j.report(dropped, finding.Outcome{})
	}
	return kept
}

// run makes the proposal's changes, within the typo guards and the budget.
func (j *job) run(ctx context.Context) (err error) {
	demands := j.demands()
	if j.proposal.SecondPass == nil {
		err = j.runQueue(ctx, demands)
	} else if sum(demands) > 0 {
		err = j.runSecondPass(ctx, demands)
	}
	j.finished = err == nil
	return err
}

// demands has the typo guards decide, and returns how many changes each rule then asks of the budget.
func (j *job) demands() []int64 {
	demands := slices.Clone(j.unguarded)
	for _, limit := range j.proposal.Limits {
		guard := j.guards[limit]
		guard.decide(j.action.Removes)
		demands[limit.Rule.Index] += guard.allowed
		if guard.allowed < guard.unprotected {
			j.note(Obstacle{j.action.BlockedReason, guard.explain(j.e.config.Policy, j.action.Target)})
		}
	}
	for _, group := range j.proposal.Groups {
		demands[group.Rule.Index] += group.Keys
	}
	return demands
}

func (j *job) runQueue(ctx context.Context, demands []int64) error {
	j.quota = newQuota(demands, j.e.budgets.left(j.action.Budget))
	for _, r := range j.e.config.Rules.All {
		j.countOverBudget(r, demands[r.Index]-j.quota.left(r))
	}
	if total := j.quota.total(); total > 0 {
		j.e.config.Progress.Begin(j.action.Phase, total)
	}
	return j.e.budgets.spend(ctx, j.reservation(), func() error {
		var failure error
		for _, c := range j.queue.drain() {
			if failure != nil {
				j.report(&c.Finding, finding.Outcome{})
				continue
			}
			sent, err := j.apply(ctx, []finding.Finding{c.Finding}, c.alsoIn)
			failure = j.e.config.Node(c.Key.Database).Explain(ctx, err)
			if sent > 0 && err == nil {
				j.e.config.Progress.Advance(sent)
			}
		}
		return failure
	})
}

func (j *job) runSecondPass(ctx context.Context, demands []int64) error {
	left := j.e.budgets.left(j.action.Budget)
	if mustShare(demands, left) {
		if err := j.dropProtected(ctx, demands); err != nil {
			return err
		}
	}
	j.quota = newQuota(demands, left)
	j.quota.spare = min(left-j.quota.total(), sum(demands)+int64(j.action.PipelineSize))

	first := j.lists
	j.lists = lists{policy: first.policy}
	err := j.e.budgets.spend(ctx, j.reservation(), func() error {
		return j.reread(ctx, func(ctx context.Context, found []finding.Finding) error {
			_, err := j.apply(ctx, found, nil)
			return err
		})
	})
	if err != nil {
		for _, earlier := range first.all {
			j.lists.of(earlier.Kind).KeepUnreached(earlier)
		}
	}
	return err
}

// dropProtected takes the protected keys out of the demands, so that they take no other rule's share. Only a pass of
// its own can tell which they are.
func (j *job) dropProtected(ctx context.Context, demands []int64) error {
	return j.reread(ctx, func(_ context.Context, found []finding.Finding) error {
		j.e.mu.Lock()
		defer j.e.mu.Unlock()
		for i := range found {
			f := &found[i]
			outcome := j.protection(f.Key)
			if index := f.Key.Rule.Index; outcome.Result != "" && !j.blocks(f.Limit, f.Obvious) {
				demands[index] = max(demands[index]-1, 0)
			}
		}
		return nil
	})
}

func (j *job) reread(ctx context.Context, visit Visit) error {
	j.e.config.Progress.Begin(j.action.Phase, j.e.config.Scope.Keys())
	return j.e.config.Reread(ctx, j.proposal.SecondPass, visit)
}

// reservation returns the most that the quota lets the job spend.
func (j *job) reservation() reservation {
	reserved := reservation{budget: j.action.Budget, changes: j.quota.total(), byGuard: map[*typoGuard]int64{}}
	for _, guard := range j.guards {
		reserved.byGuard[guard] = min(guard.left, j.quota.left(guard.Rule))
	}
	return reserved
}

// close gives an outcome to every finding that has none yet.
func (j *job) close() {
	for _, c := range j.queue.drain() {
		j.report(&c.Finding, finding.Outcome{})
	}
	for _, list := range j.lists.all {
		list.Decide(j.whyNotReached)
	}
	for _, group := range j.proposal.Groups {
		if j.finished && group.Cured() {
			j.e.record.Groups[group] = j.success("")
		}
	}
	if j.overBudget > 0 {
		j.note(Obstacle{v1alpha1.ReasonBudgetExhausted, fmt.Sprintf("The hourly budget leaves %s for later: wait, or raise %s.",
			words.Plural(j.overBudget, j.action.Target), j.action.Budget.Field)})
	}
}
