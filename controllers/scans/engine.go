package scans

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

// runEngine runs a job's scan, and puts its result in o. A complete one becomes the worker's baseline.
func (w *worker) runEngine(ctx context.Context, o *outcome, options keyspace.Options) error {
	if o.job.isFull() {
		w.baseline = nil // A full scan does not need it, so its memory is free meanwhile.
	}
	earlier := w.baseline
	if earlier != nil {
		options.Baseline = earlier.Baseline
	}
	err := w.withRedis(ctx, func(ctx context.Context, settings redisconn.Settings) (err error) {
		o.result, err = keyspace.Scan(ctx, o.job.source(settings), scanpolicy.Of(w.spec), options)
		return err
	})
	shown := o.result
	if err == nil && earlier != nil {
		shown = report.Combine(earlier, o.result)
	}
	o.verdict, o.lastScan = report.Judge(shown.Report), report.ForStatus(shown.Report)
	if err != nil {
		return err
	}
	o.nothingNew = earlier != nil && sameButForCommands(earlier.Report, o.lastScan)
	// One baseline is held for every guard, so it is cut to what a partial scan needs.
	baseline := *shown
	baseline.Report, baseline.Profiles, baseline.Forecast = o.lastScan, nil, nil
	w.baseline = &baseline
	return nil
}

func sameButForCommands(a, b v1alpha1.Report) bool {
	a.Commands = b.Commands
	return equality.Semantic.DeepEqual(a, b)
}

// withRedis runs work that talks to Redis within the memory that all guards share. If the work fails because it
// was stopped, the error is why.
func (w *worker) withRedis(ctx context.Context, work func(context.Context, redisconn.Settings) error) error {
	settings := w.settings
	ctx, settings.Account = w.runner.memory.Open(ctx)
	defer settings.Account.Close()
	err := work(ctx, settings)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
