package scans

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// This file holds the calls that scan and watch Redis. The probe's is in probe.go.

// runEngine runs a job's scan, and puts its result in o. A complete one becomes the worker's baseline.
func (w *worker) runEngine(ctx context.Context, o *outcome, options keyspace.Options) error {
	if o.job.isFull() {
		w.baseline = nil // A full scan does not need it, so its memory is free meanwhile.
	}
	options.Growth = o.job.growth
	err := w.withRedis(ctx, func(ctx context.Context, settings redisconn.Settings) (err error) {
		o.Result, err = keyspace.Scan(ctx, settings, w.spec, options)
		return err
	})
	o.verdict, o.lastScan = keyspace.Judge(o.Report), keyspace.ForStatus(o.Report)
	if err != nil {
		return err
	}
	o.nothingNew = !o.job.isFull() && sameButForCommands(w.baseline.Report, o.lastScan)
	// One baseline is held for every guard, so it is cut to what a partial scan needs.
	baseline := *o.Result
	baseline.Report, baseline.Profiles, baseline.Forecast = o.lastScan, nil, nil
	w.baseline = &baseline
	return nil
}

func sameButForCommands(a, b v1alpha1.Report) bool {
	a.Commands = b.Commands
	return equality.Semantic.DeepEqual(a, b)
}

// awaitGrowth returns a job once keys have grown: a partial scan, or a full one if the baseline does not cover the
// servers, as after a restart or a failover. It is called from the keysizes trigger's goroutine.
func (w *worker) awaitGrowth(ctx context.Context, watch growthWatch) (*job, error) {
	if watch.baseline != nil && !watch.baseline.CanWatchGrowth() {
		return nil, errCannotWatch
	}
	var growth *keyspace.Growth
	err := w.withRedis(ctx, func(ctx context.Context, settings redisconn.Settings) (err error) {
		growth, err = keyspace.AwaitGrowth(ctx, settings, watch.baseline)
		if errors.Is(err, keyspace.ErrNoEarlyWarning) && watch.mayScanFully {
			return keyspace.AwaitAnyGrowth(ctx, settings, w.spec)
		}
		return err
	})
	switch {
	case errors.Is(err, keyspace.ErrNoEarlyWarning):
		return nil, errCannotWatch
	case err != nil:
		return nil, err
	}
	sleep(ctx, w.runner.clock, watch.notBefore.Sub(w.runner.clock.Now()), nil)
	return &job{growth: growth}, nil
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
