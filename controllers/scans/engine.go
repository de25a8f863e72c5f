package scans

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/keyspace/source/keysizes"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

// This file holds the calls that scan and watch Redis. The probe's is in probe.go.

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
		o.Result, err = keyspace.Scan(ctx, o.job.source(settings), scanpolicy.Of(w.spec), options)
		return err
	})
	shown := o.Result
	if err == nil && earlier != nil {
		shown = report.Combine(earlier, o.Result)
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

// source returns where the job's keys come from.
func (j *job) source(settings redisconn.Settings) source.Source {
	if j.isFull() {
		return source.Walk(settings)
	}
	return source.WalkTypes(settings, j.types)
}

func sameButForCommands(a, b v1alpha1.Report) bool {
	a.Commands = b.Commands
	return equality.Semantic.DeepEqual(a, b)
}

// awaitGrowth returns a job once keys have grown: a partial scan, or a full one if the baseline does not cover the
// servers, as after a restart or a failover. It is called from the keysizes trigger's goroutine.
func (w *worker) awaitGrowth(ctx context.Context, watch growthWatch) (*job, error) {
	fromNow := keysizes.Watch{Rules: scanpolicy.Of(w.spec).Rules, NotBefore: watch.notBefore, Clock: w.runner.clock}
	var types []string
	err := w.withRedis(ctx, func(ctx context.Context, settings redisconn.Settings) (err error) {
		if watch.baseline != nil {
			fromBaseline := fromNow
			fromBaseline.Since = watch.baseline.Baseline
			types, err = keysizes.Await(ctx, settings, fromBaseline)
			if !errors.Is(err, keysizes.ErrUnavailable) || len(fromBaseline.Since.Keysizes) == 0 {
				return err
			}
		}
		if !watch.mayScanFully {
			return keysizes.ErrUnavailable
		}
		_, err = keysizes.Await(ctx, settings, fromNow)
		return err
	})
	switch {
	case errors.Is(err, keysizes.ErrUnavailable):
		return nil, errCannotWatch
	case err != nil:
		return nil, err
	}
	return &job{types: types}, nil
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
