package keyspace

import (
	"context"
	"log/slog"
	"time"

	"k8s.io/utils/clock"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
)

// Options holds what a scan needs besides its source and its policy. The zero value is valid. No hook is called after
// Scan returns.
type Options struct {
	// Clock dates the scan, its TTLs and its ledger. Nil is the system's. The pace always follows real time.
	Clock clock.PassiveClock
	// Pacers is shared by scans that should share one pace on each server. Nil paces this scan alone.
	Pacers *Pacers
	// OnProgress is called after each page of keys, one call at a time, so it must be quick.
	OnProgress func(progress.Progress)

	// Ledger holds the changes that earlier scans made.
	Ledger v1alpha1.Ledger
	// These store and supervise changes: see executor.Hooks.
	Logger       *slog.Logger
	SaveLedger   func(context.Context, v1alpha1.Ledger) error
	BeforeChange func(context.Context) error
	OnUnlink     func(v1alpha1.Unlink)

	// Foreign lists the prefixes that other guards govern in the same database. No key under one is changed.
	Foreign []match.ForeignPrefix
	// SlowSince leaves out slow commands that ran before it. Zero reports the whole slow log.
	SlowSince time.Time
	// AllTTLs reads the TTL of every key, for the totals and the forecast, at one more command for each.
	// If the spec has no prefixes, expiry cliffs among all keys are then findings.
	AllTTLs bool
	// Baseline is from the last result under the same policy. Without it a partial scan only reports.
	Baseline *facts.Baseline
}

// Pacers holds the pace of each server. The zero value is ready to use.
type Pacers = pace.Set
