package scans

import (
	"context"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/peers"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
)

// scan checks that Redis is there, waits until the job may start, and runs it.
func (w *worker) scan(ctx context.Context, job *job) *outcome {
	for _, t := range w.triggers {
		t.scanStarting(job)
	}
	postpone := func(err error) *outcome { return &outcome{job: job, ending: postponed, err: err} }

	masters, err := w.probe(ctx)
	switch {
	case ctx.Err() != nil:
		return postpone(context.Cause(ctx))
	case err != nil:
		return &outcome{job: job, ending: unreachable, err: err}
	}
	// Other guards learn from the stored status that this one is their peer.
	if err := w.status.save(ctx); err != nil {
		return postpone(err)
	}
	guard := w.status.snapshot()
	if err := w.awaitNewPeers(ctx, guard); err != nil {
		return postpone(err)
	}
	freeMemory, err := w.runner.admission.awaitMemory(ctx, w.queue, masters)
	if err != nil {
		return postpone(err)
	}
	defer freeMemory()
	endTurn, err := w.runner.admission.awaitTurn(ctx, w.queue)
	if err != nil {
		return postpone(err)
	}
	defer endTurn()
	foreign, err := peers.Prefixes(ctx, w.runner.status.Client, guard)
	if err != nil {
		return postpone(err)
	}

	o := &outcome{job: job, foreign: foreign}
	progressStatus := startProgress(ctx, w)
	defer progressStatus.stop()
	options := w.engineOptions(guard, foreign)
	options.OnProgress = func(p progress.Progress) {
		progressStatus.set(p)
		if p.Total > fewKeys || p.Phase == progress.Sampling {
			endTurn()
		}
	}
	began := w.runner.clock.Now()
	o.err = w.runEngine(ctx, o, options)
	o.ending, o.took = endingOf(o.err), w.runner.clock.Since(began)
	w.queue = queueAfter(o.took)
	return o
}

// engineOptions connects a scan to the guard's stored budget, the gate and the sinks.
func (w *worker) engineOptions(guard *v1alpha1.CacheGuard, foreign []match.ForeignPrefix) keyspace.Options {
	options := keyspace.Options{
		Clock: w.runner.clock, Logger: w.log, Pacers: &w.runner.pacers, Foreign: foreign,
		Ledger: guard.Status.Ledger, SaveLedger: w.status.saveLedger,
		BeforeChange: newGate(w, guard, foreign).beforeChange,
		OnUnlink:     w.publishUnlink,
	}
	if last := guard.Status.LastScan; last != nil {
		options.SlowSince = last.StartTime.Time
	}
	return options
}

func (w *worker) publishUnlink(unlink v1alpha1.Unlink) {
	unlink.Bytes = max(unlink.Bytes, 0) // The server gave the figure, and a counter panics at a negative step.
	for _, s := range w.sinks {
		if s, ok := s.(unlinkSink); ok {
			s.unlinked(unlink)
		}
	}
}
