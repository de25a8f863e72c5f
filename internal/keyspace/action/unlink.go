package action

import (
	"cmp"
	_ "embed"
	"strings"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
)

//go:embed unlink.lua
var unlinkSource string

// unproven means that a key's size is now only an estimate, so it may or may not be big.
const unproven Status = "unproven"

// unlink deletes a big key if it is still big.
var unlink = &Action{
	ActionTerms: v1alpha1.ActionUnlink.Terms(),
	Budget:      unlinkBudget, BlockedReason: v1alpha1.ReasonUnlinkBlocked, Removes: true, Deletes: true, PipelineSize: 1, Phase: "Unlinking",
	Log: LogLines{
		Before: "Unlinking a big key", After: "Unlinked a big key", DryRun: "Would unlink a big key", NotMade: "A big key was not seen to be unlinked",
	},
	Spare: func(key *facts.Key) string {
		if key.ModuleType() {
			return "its size is a module's estimate, so it cannot be proven"
		}
		return ""
	},
	Prepare: prepareUnlink,
	Declined: map[Status]finding.Outcome{
		Changed:  {Result: v1alpha1.OutcomeSpared, Why: "it had shrunk, gone or been replaced when it was checked again", Resolved: true},
		unproven: finding.Spared("its size could not be proven when it was checked again: set maxElements as well"),
	},
}

var unlinkBudget = &Budget{
	Field: "scan.maxUnlinksPerHour",
	Left: func(ledger v1alpha1.Ledger, scan v1alpha1.Scan, now time.Time) int64 {
		unlinks, _ := ledger.Left(scan, now)
		return unlinks
	},
	Spend: func(ledger v1alpha1.Ledger, now time.Time, unlinks int64) v1alpha1.Ledger {
		return ledger.With(now, unlinks, 0)
	},
}

func prepareUnlink(f *finding.Finding, _ time.Time) (Change, error) {
	key := f.Key
	maxSize, sampleBytes := int64(key.Rule.Limits.MaxSize), facts.MinSampleBytes
	if key.Untrusted {
		maxSize = 0
	}
	if key.Database.ExactMemory {
		sampleBytes = 0
	}
	change := Change{
		Key: key, Script: strings.Replace(unlinkSource, "LENGTH_COMMAND", facts.LengthCommand(key.Type), 1),
		Args:    []any{key.Type, facts.LengthLimit(&key.Rule.Limits, key.Type), maxSize, cmp.Or(key.Samples, facts.MaxSamples), sampleBytes, key.ElementBytes()},
		Details: []any{"length", key.Length, "breach", f.Describe(key)},
	}
	if key.TTL > 0 {
		change.Evictable = -key.Bytes
	}
	return change, nil
}
