// Package keyspace scans a Redis against a guard's policy. It only wires the stages together, each of which is a
// folder here:
//
//	source -> facts -> check -> finding -> executor (action) -> report
//
// It knows nothing of Kubernetes but the API types. docs/architecture.md says how to add to each stage.
package keyspace

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/utils/clock"

	"cacheguard.dev/cacheguard/internal/keyspace/check"
	"cacheguard.dev/cacheguard/internal/keyspace/executor"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/keyspace/report/tally"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// Scan runs one scan. It changes nothing until the source has been read to its end. The result is never nil: with an
// error it is what was learnt and done so far, and is marked incomplete.
func Scan(ctx context.Context, from source.Source, policy *match.Policy, options Options) (*report.Result, error) {
	options.Clock = cmp.Or[clock.PassiveClock](options.Clock, clock.RealClock{})
	started, tracker := options.Clock.Now(), &progress.Tracker{OnChange: options.OnProgress}
	ctx, commands := redisconn.WithCommandCount(ctx)

	defer from.Close()
	scope, err := from.Open(ctx, source.Request{
		Policy: policy, Clock: options.Clock, Progress: tracker, Pacers: cmp.Or(options.Pacers, &Pacers{}), SlowSince: options.SlowSince,
	})
	checks := check.Start(&check.Config{Policy: policy, Scope: scope, Started: started, Baseline: options.Baseline, AllTTLs: options.AllTTLs})
	changer := newExecutor(from, policy, scope, tracker, options)
	prefixes := tally.NewPrefixes(policy.Rules)

	if err == nil {
		err = judgeKeys(ctx, from, checks, changer, prefixes)
	}
	var proposals []*finding.Proposal
	for _, c := range checks {
		proposals = append(proposals, c.Proposals()...)
	}
	if err == nil {
		err = changer.Run(ctx, proposals)
	}
	record := changer.Record()
	if live, isLive := from.(source.Live); isLive && err == nil {
		err = live.Refresh(ctx, record.Effects)
	}

	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx) // Whoever stopped the scan is the cause, not the server that it was waiting for.
	}

	var sections []check.Section
	for _, c := range checks {
		sections = append(sections, c.Section(err == nil))
	}
	return report.Build(report.Input{
		Policy: policy, Scope: scope, Started: started, Finished: options.Clock.Now(), Commands: commands.Load(),
		Prefixes: prefixes, Sections: sections, Record: record, Err: err,
	}), err
}

// judgeKeys passes each batch of keys to the checks, and their findings on to the executor.
func judgeKeys(ctx context.Context, from source.Source, checks []check.Check, changer *executor.Executor, prefixes *tally.Prefixes) error {
	needs := func(db *facts.Database, r *match.Rule) (all facts.Needs) {
		for _, c := range checks {
			all = all.With(c.Needs(db, r))
		}
		return all
	}
	// Batches arrive side by side, and are judged one at a time. Nothing under the lock does I/O.
	var mu sync.Mutex
	var found []finding.Finding
	return from.Read(ctx, needs, func(_ context.Context, keys []facts.Key) error {
		mu.Lock()
		defer mu.Unlock()
		found = found[:0]
		for _, c := range checks {
			found = c.Judge(keys, found)
		}
		changer.Receive(found)
		for i := range keys {
			prefixes.Add(&keys[i])
		}
		return nil
	})
}

func newExecutor(from source.Source, policy *match.Policy, scope *facts.Scope, tracker *progress.Tracker, options Options) *executor.Executor {
	config := executor.Config{
		Policy: policy, Scope: scope, Baseline: options.Baseline, Foreign: options.Foreign, Ledger: options.Ledger, Clock: options.Clock, Progress: tracker,
		Logger: options.Logger, SaveLedger: options.SaveLedger, BeforeChange: options.BeforeChange, OnUnlink: options.OnUnlink,
	}
	if live, isLive := from.(source.Live); isLive {
		config.Node = live.Node
		config.Reread = func(ctx context.Context, pass *finding.SecondPass, visit executor.Visit) error {
			return live.Reread(ctx, pass.Needs, pass.Wants, func(ctx context.Context, keys []facts.Key) error {
				return visit(ctx, pass.Judge(keys, nil))
			})
		}
	}
	return executor.New(config)
}
