// Package executor decides what becomes of each finding, and is the only caller of actions. The protections, the typo
// guard, the budgets, the gate, dry runs and the log of changes are written here once, for every action.
package executor

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"k8s.io/utils/clock"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// Config is what an executor is given.
type Config struct {
	*match.Policy
	Hooks
	Scope *facts.Scope
	// Baseline lets a partial scan make changes.
	Baseline *facts.Baseline
	// Foreign lists the prefixes that other guards govern.
	Foreign []match.ForeignPrefix
	// Ledger holds the changes that earlier scans made.
	Ledger   v1alpha1.Ledger
	Clock    clock.PassiveClock
	Progress *progress.Tracker

	// Node returns the server that holds a database. It is nil if the facts came from no server, and nothing is then changed.
	Node func(*facts.Database) *server.Node
	// Reread carries out a second pass. It calls visit with each batch's findings, from several goroutines.
	Reread func(ctx context.Context, pass *finding.SecondPass, visit Visit) error
}

// Visit deals with findings about the keys of one database.
type Visit = func(context.Context, []finding.Finding) error

// Hooks lets the caller store and supervise changes. Any may be nil.
type Hooks struct {
	// Logger gets the intent and the result of each change.
	Logger *slog.Logger
	// SaveLedger stores the ledger for later scans. It is called with all that an action is about to spend before its
	// first change, which an error prevents. It is called again afterwards with what was spent, even if the scan was
	// cancelled. A dry run never calls it.
	SaveLedger func(context.Context, v1alpha1.Ledger) error
	// BeforeChange is asked just before each pipeline of changes, such as one unlink or 100 repairs. An error ends
	// the scan. Pipelines can be under way side by side, so it may be called from several goroutines.
	BeforeChange func(context.Context) error
	// OnUnlink is told of each key just after it was deleted.
	OnUnlink func(v1alpha1.Unlink)
}

// Executor serves one scan. Call Receive for each batch, one at a time; then Run, if every key was read; then Record.
type Executor struct {
	config      Config
	protections protections
	budgets     *budgets
	// reported holds the findings for which no change is proposed.
	reported lists
	jobs     []*job

	// mu guards the record and the jobs while changes are sent side by side. It is never held while one is.
	mu     sync.Mutex
	record Record
	// wouldBeGone holds the keys that a dry run would have removed, and so would not have changed in another way.
	wouldBeGone map[facts.ID]v1alpha1.Outcome
}

// New returns an executor whose budgets are those of the present hour.
func New(config Config) *Executor {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	e := &Executor{config: config, record: newRecord(config.Rules), wouldBeGone: map[facts.ID]v1alpha1.Outcome{}}
	e.protections, e.budgets, e.reported = newProtections(&e.config), newBudgets(&e.config), lists{policy: config.Policy}
	return e
}

// Receive takes the findings about one batch of keys. It sends nothing to Redis.
func (e *Executor) Receive(found []finding.Finding) {
	queued := map[*facts.Key]*candidate{}
	for i := range found {
		f := &found[i]
		j := e.jobOf(f.Proposal)
		if j == nil {
			e.reported.of(f.Kind).Add(f, finding.Reported(e.whyOnlyReported(f)))
			continue
		}
		c := j.receive(f)
		if c != nil {
			queued[f.Key] = c
		}
	}
	if len(queued) == 0 {
		return
	}
	// Removing a key also resolves its other findings.
	for i := range found {
		f := &found[i]
		if c := queued[f.Key]; c != nil && c.Kind != f.Kind {
			c.alsoIn = append(c.alsoIn, e.listOf(f))
		}
	}
}

// readOnly returns why this scan can change nothing, or "".
func (e *Executor) readOnly() string {
	switch {
	case e.config.Node == nil:
		return "the keys were not read from a server"
	case e.config.Scope.Partial && e.config.Baseline == nil:
		return "no full scan has counted the keys for the typo guard yet"
	}
	return ""
}

func (e *Executor) whyOnlyReported(f *finding.Finding) string {
	if f.Proposal == nil {
		return ""
	}
	return "not changed: " + e.readOnly()
}

// jobOf returns the job that carries out a proposal, or nil if there is nothing to carry out.
func (e *Executor) jobOf(proposal *finding.Proposal) *job {
	if proposal == nil || e.readOnly() != "" {
		return nil
	}
	for _, j := range e.jobs {
		if j.proposal == proposal {
			return j
		}
	}
	j := newJob(e, proposal)
	e.jobs = append(e.jobs, j)
	return j
}

func (e *Executor) listOf(f *finding.Finding) *finding.List {
	j := e.jobOf(f.Proposal)
	if j == nil {
		return e.reported.of(f.Kind)
	}
	return j.lists.of(f.Kind)
}

// Run makes the changes that are allowed. Removals come first, so that no other change is spent on a key that goes.
func (e *Executor) Run(ctx context.Context, proposals []*finding.Proposal) error {
	for _, removals := range []bool{true, false} {
		for _, proposal := range proposals {
			j := e.jobOf(proposal)
			if j == nil || j.action.Removes != removals {
				continue
			}
			if err := j.run(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Record gives each finding that is still waiting its outcome, and returns all that was found and done.
func (e *Executor) Record() *Record {
	e.record.Lists = e.reported.all
	for _, j := range e.jobs {
		j.close()
		e.record.Lists = append(e.record.Lists, j.lists.all...)
	}
	return &e.record
}
