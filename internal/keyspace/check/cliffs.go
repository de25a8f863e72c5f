package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/expiry"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/top"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

var expiryCliff = &finding.Kind{
	Name: v1alpha1.KindExpiryCliff, Check: v1alpha1.CheckTTLs, HasNoLimit: true, Rank: 40, Listed: defaultListed,
	Title: "Expiry cliffs", Cure: "Expiry cliffs: add random jitter to the TTLs that are written. ttl.action: Repair spreads those already set.",
}

const (
	// The rules whose TTLs are read share this horizon between them, which bounds their calendars to 22 MiB.
	sharedHorizon = 32 * 24 * time.Hour
	// One in this many of the keys that expire in each half second is kept, to tell which prefix a cliff belongs to.
	sampleEvery, maxExpirySamples = 100, 5000
	// A key's due time is read twice, and network delay can put the readings on either side of a cliff's edge.
	cliffMargin = 250 * time.Millisecond
)

// expiries is the part of the TTL check that counts when keys are due.
type expiries struct {
	rules *match.Rules
	// By rule. A declared rule with no ttl has no calendar: its keys count in the default rule's, for the forecast.
	calendars []*expiry.Calendar
	cliffs    [][]cliff
	// samples are keys under no prefix, from the most crowded moments.
	samples  *top.List[expirySample]
	forecast []expiry.Point
}

type cliff struct {
	expiry.Cliff
	group *finding.Group
}

type expirySample struct {
	due  time.Time
	stem string
}

func newExpiries(config *Config) *expiries {
	rules := config.Rules.All
	e := &expiries{
		rules: config.Rules, calendars: make([]*expiry.Calendar, len(rules)), cliffs: make([][]cliff, len(rules)),
		samples: top.New[expirySample](maxExpirySamples),
	}
	sharing := 0
	for _, r := range rules {
		if r.TTL != nil || !r.Declared && config.AllTTLs {
			sharing++
		}
	}
	for i, r := range rules {
		if r.TTL != nil || !r.Declared {
			e.calendars[i] = expiry.NewCalendar(config.Started, sharedHorizon/time.Duration(max(sharing, 1)))
		}
	}
	return e
}

// add counts a key whose TTL was read.
func (e *expiries) add(key *facts.Key) {
	if key.TTL == facts.NoTTL {
		return
	}
	due := key.Due()
	together := cmp.Or(e.calendars[key.Rule.Index], e.calendars[e.rules.Default().Index]).Add(due)
	if !key.Rule.Declared && together > 0 && together%sampleEvery == 0 {
		e.samples.Offer(key.ID(), top.Score{together}, func() expirySample { return expirySample{due, finding.Stem(key.Name)} })
	}
}

// findCliffs also makes the forecast, since repairs go on to move keys in the calendars.
func (e *expiries) findCliffs(judges func(*match.Rule) bool) {
	for i, r := range e.rules.All {
		if !judges(r) {
			continue
		}
		for _, found := range e.calendars[i].Cliffs() {
			cured := func() bool { return !e.calendars[i].Stands(found) }
			e.cliffs[i] = append(e.cliffs[i], cliff{found, &finding.Group{Rule: r, Keys: found.Keys, Cured: cured}})
		}
	}
	e.forecast = expiry.Forecast(slices.DeleteFunc(slices.Clone(e.calendars), func(c *expiry.Calendar) bool { return c == nil }))
}

// cliffHolding returns the cliff that a key is on, or nil.
func (e *expiries) cliffHolding(key *facts.Key) *finding.Group {
	if key.ReadAt.IsZero() {
		return nil
	}
	due := key.Due()
	for _, c := range e.cliffs[key.Rule.Index] {
		if c.Holds(due) || c.Holds(due.Add(cliffMargin)) || c.Holds(due.Add(-cliffMargin)) {
			return c.group
		}
	}
	return nil
}

// entries returns a finding for each cliff, the nearest first.
func (e *expiries) entries() (entries []*finding.Entry) {
	cliffs, samples := slices.Concat(e.cliffs...), e.samples.Items()
	slices.SortStableFunc(cliffs, func(a, b cliff) int { return a.From.Compare(b.From) })
	for _, c := range cliffs {
		entry := &finding.Entry{
			Rule: c.group.Rule, Group: c.group,
			Kind: expiryCliff.Name, Keys: c.Keys, Time: &metav1.Time{Time: c.From}, Outcome: v1alpha1.OutcomeReported,
			Message: fmt.Sprintf("%d keys expire within %s at %s", c.Keys, v1alpha1.Duration(max(c.To.Sub(c.From), time.Second)), c.From.UTC().Format(time.RFC3339)),
		}
		for _, sample := range samples {
			if c.Holds(sample.due) {
				entry.Stems = append(entry.Stems, sample.stem)
			}
		}
		entries = append(entries, entry)
	}
	return entries
}
