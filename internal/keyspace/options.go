package keyspace

import (
	"context"
	"log/slog"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/pace"
)

// Options holds what a scan needs besides the spec. The zero value is valid. Dry runs and masking are
// in the spec: scan.dryRun and scan.keyNames. No hook is called twice at once, or after Scan returns.
type Options struct {
	// Logger gets the intent and the result of each change. Nil discards them.
	Logger *slog.Logger
	// Pacers is shared by scans that should share one pace on each server. Nil paces this scan alone.
	Pacers *Pacers

	// Ledger holds the changes that earlier scans made.
	Ledger v1alpha1.Ledger
	// SaveLedger stores the ledger for later scans. It is called with all that the scan is about to spend
	// before the first change of each kind, which an error prevents. It is called again
	// afterwards with what was spent, even if the scan was cancelled. A dry run never calls it.
	SaveLedger func(context.Context, v1alpha1.Ledger) error
	// BeforeChange is asked just before each unlink and each pipeline of TTL repairs. An error ends the scan.
	BeforeChange func(context.Context) error
	// OnUnlink is told of each key just after it was unlinked.
	OnUnlink func(v1alpha1.Unlink)
	// OnProgress is called after each page of keys, so it must be quick.
	OnProgress func(Progress)

	// Foreign lists the prefixes that other guards govern in the same database. No key under one is changed.
	Foreign []ForeignPrefix
	// SlowSince leaves out slow commands that ran before it. Zero reports the whole slow log.
	SlowSince time.Time
	// AllTTLs reads the TTL of every key, for the totals and the forecast, at one more command for each.
	// If the spec has no prefixes, expiry cliffs among all keys are then findings.
	AllTTLs bool
	// Growth, from AwaitGrowth, narrows the scan to big keys of the types that grew.
	Growth *Growth
}

// Pacers holds the pace of each server. The zero value is ready to use.
type Pacers = pace.Set

// Phase is a stage of a scan.
type Phase string

// The phases, in order. A scan skips those that it does not need.
const (
	PhaseSampling  Phase = "Sampling traffic"
	PhaseListing   Phase = "Looking for queues"
	PhaseWalking   Phase = "Scanning keys"
	PhaseUnlinking Phase = "Unlinking"
	PhaseRepairing Phase = "Repairing TTLs"
)

// Progress says how far a phase has come, in keys.
type Progress struct {
	Phase Phase
	// Total is an estimate that Done can pass, or 0 if there is none.
	Done, Total int64
}
