package executor

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/action"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/words"
)

// apply makes the changes that are allowed for some findings about one database, and returns how many those were. If a
// key is removed, its findings in alsoIn are resolved.
func (j *job) apply(ctx context.Context, found []finding.Finding, alsoIn []*finding.List) (int, error) {
	changes := j.admit(found)
	var err error
	for pipeline := range slices.Chunk(changes, j.action.PipelineSize) {
		replies := slices.Repeat([]action.Reply{{Status: action.NotSent}}, len(pipeline))
		if err == nil {
			replies, err = j.send(ctx, pipeline)
		}
		outcomes := j.recordReplies(pipeline, replies, alsoIn)
		for i := range pipeline {
			j.announce(ctx, &pipeline[i], replies[i].Status, outcomes[i])
		}
	}
	return len(changes), err
}

// send is the one place where a change reaches Redis, and a dry run stops short of it.
func (j *job) send(ctx context.Context, pipeline []planned) ([]action.Reply, error) {
	if j.e.config.Scan.DryRun {
		return slices.Repeat([]action.Reply{{Status: action.Made}}, len(pipeline)), nil
	}
	changes := make([]action.Change, len(pipeline))
	for i := range pipeline {
		changes[i] = pipeline[i].Change
	}
	return action.Send(ctx, j.e.config.Node(changes[0].Key.Database), changes, func() error {
		if err := j.e.gate(ctx); err != nil {
			return err
		}
		for i := range changes {
			j.e.audit(ctx, slog.LevelInfo, j.action.Log.Before, &changes[i])
		}
		return nil
	})
}

// gate is the last test before a change.
func (e *Executor) gate(ctx context.Context) error {
	if e.config.BeforeChange != nil && ctx.Err() == nil {
		if err := e.config.BeforeChange(ctx); err != nil {
			return fmt.Errorf("stopped before a change: %w", err)
		}
	}
	return context.Cause(ctx)
}

// recordReplies counts and lists what became of a pipeline's changes, and returns their outcomes.
func (j *job) recordReplies(pipeline []planned, replies []action.Reply, alsoIn []*finding.List) []finding.Outcome {
	j.e.mu.Lock()
	defer j.e.mu.Unlock()
	outcomes := make([]finding.Outcome, len(pipeline))
	for i, reply := range replies {
		p := &pipeline[i]
		if reply.MayHaveChanged() {
			j.e.budgets.spent[j.action.Budget]++
			if p.Limit != nil {
				j.guards[p.Limit].remember(p.Finding.Key.Name)
			}
		}
		if reply.Status == action.Made {
			j.countChange(p, alsoIn)
		} else if reply.Status != action.Changed && p.Undo != nil {
			p.Undo()
		}
		outcomes[i] = j.outcomeOf(p, reply)
		outcomes[i].Attempted = reply.Status != action.NotSent
		if outcomes[i].Result != "" || reply.Status == action.NotSent {
			j.report(p.Finding, outcomes[i])
		}
	}
	return outcomes
}

// countChange counts a change that was made, or in a dry run would have been.
func (j *job) countChange(p *planned, alsoIn []*finding.List) {
	record, key, dryRun := &j.e.record, p.Finding.Key, j.e.config.Scan.DryRun
	j.action.Count(&record.Changes[key.Rule.Index], dryRun)
	if p.Kind.InPartialScans() {
		counts := record.ChangesByClass[key.Class()]
		j.action.Count(&counts, dryRun)
		record.ChangesByClass[key.Class()] = counts
	}
	record.Warning = cmp.Or(p.Warning, record.Warning)
	if dryRun {
		if j.action.Removes {
			j.e.wouldBeGone[key.ID()] = j.action.Would
		}
		return
	}
	record.Evictable[key.Database.Shard] += p.Evictable
	if j.action.Removes {
		for _, list := range alsoIn {
			list.ResolveByRemoval(key, j.action.Done)
		}
	}
	if j.action.Deletes {
		record.Deleted = append(record.Deleted, new(*key))
	}
}

// refusesWrites matches the replies of a server that takes no write from anybody, which more rights would not mend.
var refusesWrites = regexp.MustCompile(`\b(MISCONF|NOREPLICAS|READONLY|OOM)\b`)

// outcomeOf words a reply, and records a refusal as an obstacle. It is the zero Outcome for a change that was not sent.
func (j *job) outcomeOf(p *planned, reply action.Reply) finding.Outcome {
	if outcome, declined := j.action.Declined[reply.Status]; declined {
		return outcome
	}
	switch reply.Status {
	case action.Made:
		return j.success(p.Note)
	case action.NotSent:
		return finding.Outcome{}
	case action.Consumed:
		return consumedStream
	case action.Unconfirmed:
		return finding.Outcome{Result: v1alpha1.OutcomeFailed, Why: fmt.Sprintf("the change may have been made: %v", reply.Err)}
	}
	cause := cmp.Or(reply.Err, server.Refusal("the script", server.ErrUnknownForm))
	message := words.Because("A change failed", cause)
	if !refusesWrites.MatchString(message) {
		message += " Changes need scripts, and the rights of the enforcing ACL."
	}
	j.note(Obstacle{v1alpha1.ReasonChangeFailed, message})
	return finding.Outcome{Result: v1alpha1.OutcomeFailed, Why: cause.Error()}
}
