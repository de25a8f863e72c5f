// Package report puts together what a scan found and did, concludes from it, and words it for every reader.
// Nothing changes a Result once it is built.
package report

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/check"
	"cacheguard.dev/cacheguard/internal/keyspace/executor"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/expiry"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/report/tally"
)

// Result is all that a scan learnt. Its report lists up to 1000 findings, by kind and worst first, and
// every prefix, by memory.
type Result struct {
	v1alpha1.Report `json:",inline"`
	Servers         []facts.Identity `json:"servers,omitempty"`
	// Forecast says when the keys whose TTLs were read were due to expire, before any repair.
	Forecast []expiry.Point `json:"expiryForecast,omitempty"`
	// Profiles match the report's Prefixes one to one, and are neither escaped nor masked.
	Profiles []tally.Profile `json:"-"`
	// Types names the types that a partial scan looked at. It is empty for a full scan.
	Types []string `json:"-"`
	// Baseline is for the partial scans that follow. It is nil unless the scan was complete. A partial scan's own covers
	// too little for that: use the one from Combine.
	Baseline *facts.Baseline `json:"-"`

	// parts is what Combine needs besides.
	parts parts
}

// Input is what the stages of a scan have left.
type Input struct {
	Policy            *match.Policy
	Scope             *facts.Scope
	Started, Finished time.Time
	Commands          int64
	Prefixes          *tally.Prefixes
	Sections          []check.Section
	Record            *executor.Record
	// Err is why the scan was cut short, if it was.
	Err error
}

// Build returns the result of a scan.
func Build(in Input) *Result {
	in.Prefixes.DropLone()
	r := &Result{
		Types: in.Scope.Types, Profiles: in.Prefixes.Profiles(),
		StartTime: metav1.NewTime(in.Started), Duration: v1alpha1.Duration(in.Finished.Sub(in.Started)),
		Complete: in.Err == nil, DryRun: in.Policy.Scan.DryRun, Commands: in.Commands,
	}
	for _, shard := range in.Scope.Shards {
		r.Servers = append(r.Servers, shard.Identity)
	}
	for _, section := range in.Sections {
		r.Forecast = append(r.Forecast, section.Forecast...)
	}
	for _, key := range in.Record.Deleted {
		r.BytesFreed += key.Bytes
	}
	for _, changes := range in.Record.Changes {
		r.AddChanges(changes, 1)
	}
	r.addPrefixes(in)
	r.Checks = checks(in, r.addFindings(in))
	if r.Complete {
		r.Baseline, r.parts = baselineOf(in), partsOf(in)
	}
	return r
}

func (r *Result) addPrefixes(in Input) {
	for _, profile := range r.Profiles {
		r.Keys, r.Bytes = r.Keys+profile.Keys, r.Bytes+profile.Bytes
		row := v1alpha1.PrefixReport{
			Prefix: in.Policy.ShowPrefix(profile.Prefix), Discovered: profile.Discovered, Keys: profile.Keys, Bytes: profile.Bytes, BigKeys: profile.BigKeys,
		}
		if !profile.Discovered {
			row.Changes = in.Record.Changes[profile.RuleIndex]
		}
		if profile.WithTTL+profile.WithoutTTL > 0 {
			row.WithoutTTL = &profile.WithoutTTL
		}
		r.Prefixes = append(r.Prefixes, row)
	}
}

func baselineOf(in Input) *facts.Baseline {
	b := &facts.Baseline{
		Keys: in.Scope.Keys(), BigKeys: map[facts.Class]int64{}, Hot: in.Scope.SampledHotKeys(), Keysizes: map[string]map[string]facts.Histogram{},
	}
	for _, section := range in.Sections {
		b.Judged = append(b.Judged, section.Judged...)
	}
	for _, list := range in.Record.Lists {
		for class, keys := range list.RemainingByClass {
			b.BigKeys[class] += keys
		}
	}
	for _, db := range in.Scope.Databases {
		if db.Keysizes != nil {
			b.Keysizes[db.ID] = db.Keysizes
		}
	}
	return b
}
