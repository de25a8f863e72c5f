package action

import (
	_ "embed"
	"errors"
	"math"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

//go:embed expire.lua
var expireSource string

const (
	// No repair makes a key due sooner than this.
	shortestTTL = time.Second
	// A key on a cliff is taken to be the same one if its TTL has fallen by no more than this since it was read.
	maxDrift = 30 * time.Second
)

// expire gives a key a new TTL, if its own is still as wrong as it was.
var expire = &Action{
	ActionTerms: v1alpha1.ActionRepair.Terms(),
	Budget:      repairBudget, BlockedReason: v1alpha1.ReasonRepairBlocked, PipelineSize: 100, Phase: "Repairing TTLs",
	Log:     LogLines{Before: "Repairing a TTL", NotMade: "A TTL was not seen to be repaired"},
	Spare:   spareFromExpiry,
	Prepare: prepareExpiry,
	// Its owner has rewritten the key, which is then no finding.
	Declined: map[Status]finding.Outcome{Changed: {}},
}

var repairBudget = &Budget{
	Field: "scan.maxRepairsPerHour",
	Left: func(ledger v1alpha1.Ledger, scan v1alpha1.Scan, now time.Time) int64 {
		_, repairs := ledger.Left(scan, now)
		return repairs
	},
	Spend: func(ledger v1alpha1.Ledger, now time.Time, repairs int64) v1alpha1.Ledger {
		return ledger.With(now, 0, repairs)
	},
}

func spareFromExpiry(key *facts.Key) string {
	switch {
	case key.FieldsWithTTL:
		return "fields have TTLs of their own, which a TTL on the key would cut short: correct those of its fields"
	case key.TTLErr != nil:
		return "fields may have TTLs of their own: " + key.TTLErr.Error()
	case key.SlowToFree() && !key.Database.LazyExpiry():
		return "a big collection blocks Redis when it expires, unless lazyfree-lazy-expire is yes: set that, and allow CONFIG GET"
	}
	return ""
}

var errNoRoom = errors.New("there is no time to move it to without making a cliff; raise ttl.jitter")

// prepareExpiry picks a TTL, and moves the key there in its rule's calendar.
func prepareExpiry(f *finding.Finding, now time.Time) (Change, error) {
	key, policy := f.Key, f.Key.Rule.TTL
	// The new TTL is from shortest to longest. The script sets it if the present one is from low to high.
	var shortest, longest, low, high time.Duration
	switch key.TTLFault() {
	case v1alpha1.KindMissingTTL:
		shortest, longest = policy.Base.Std(), policy.Base.Std()+policy.Spread()
		low, high = facts.NoTTL, facts.NoTTL
	case v1alpha1.KindLongTTL:
		shortest, longest = max(policy.Max.Std()-policy.Spread(), policy.Base.Std()), policy.Max.Std()
		low, high = policy.Max.Std()+time.Millisecond, math.MaxInt64
	default: // It is on a cliff.
		shortest, longest = max(key.TTL-policy.Spread(), key.TTL/2, shortestTTL), key.TTL-shortestTTL
		low, high = max(key.TTL-maxDrift, 0), key.TTL
	}
	if shortest > longest {
		return Change{}, errNoRoom
	}
	due, placed := f.Calendar.Place(now.Add(shortest), now.Add(longest))
	if !placed {
		return Change{}, errNoRoom
	}
	ttl := due.Sub(now)
	shown := showTTL(ttl)
	change := Change{
		Key: key, Script: expireSource, Args: []any{ttl.Milliseconds(), low.Milliseconds(), upperBound(high), key.Type, key.Database.FieldTTLs},
		Details: []any{"ttl", showTTL(key.TTL), "newTTL", shown}, Note: "new TTL " + shown,
	}
	if key.TTLFault() == "" {
		f.Calendar.Remove(key.Due())
		change.Undo = func() { f.Calendar.Add(key.Due()) }
	}
	if key.TTL == facts.NoTTL && key.Database.EvictsKeysWithTTL() {
		evicts := keyname.Printable(key.Database.Info["maxmemory_policy"])
		change.Evictable = key.Bytes
		change.Note += ", which lets " + evicts + " evict it"
		change.Warning = "Under " + evicts + ", a key that is given a TTL can be evicted before it expires."
	}
	return change, nil
}

// upperBound returns a TTL in milliseconds. The longest Duration stands for no bound, since Redis holds far longer TTLs.
func upperBound(ttl time.Duration) int64 {
	if ttl == math.MaxInt64 {
		return math.MaxInt64
	}
	return ttl.Milliseconds()
}

func showTTL(ttl time.Duration) string {
	if ttl == facts.NoTTL {
		return "none"
	}
	return v1alpha1.Duration(ttl.Round(time.Second)).String()
}
