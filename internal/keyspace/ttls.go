package keyspace

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/expiry"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
)

// The rules whose TTLs are read share this horizon between them, which bounds their calendars to 22 MiB.
const sharedHorizon = 32 * 24 * time.Hour

// ttls is what a scan knows of keys' lifetimes.
type ttls struct {
	// The faults under rules that only report, and under those that repair. Repairing replaces the second.
	reported, repairable *faults
	doubts               doubts
	// By rule: the counts of keys, the keys above max, why those are not cut, and when keys are due.
	counts      []ttlCounts
	offenders   []*offenders
	cutsBlocked []bool
	calendars   []*expiry.Calendar
	cliffs      []*cliff
	forecast    []ForecastPoint
	// witnesses are keys from the most crowded moments, which tell whose a cliff under no prefix is.
	witnesses *tally.Top[witness]
}

// ttlCounts says how many of a rule's TTLs were read, and how many of them are missing or too long.
type ttlCounts struct{ read, missing, long int64 }

type witness struct {
	due  time.Time
	stem string
}

// Every 100th key of a half second is a witness, so each cliff has several.
const witnessEvery, maxWitnesses = 100, 5000

type cliff struct {
	expiry.Cliff
	rule *rule.Rule
	fate fate
}

func (s *scan) newTTLs() ttls {
	rules := len(s.rules.All)
	t := ttls{reported: newFaults(), repairable: newFaults(), counts: make([]ttlCounts, rules), offenders: make([]*offenders, rules), cutsBlocked: make([]bool, rules)}
	t.witnesses = tally.NewTop[witness](maxWitnesses)
	// The keys that are read only for the forecast share one calendar, the default rule's.
	sharing := 0
	for _, r := range s.rules.All {
		if r.TTL != nil || !r.Declared && s.AllTTLs {
			sharing++
		}
		if r.Repairs() {
			t.offenders[r.Index] = s.newOffenders(r.CutID(s.database), r.TTL.MaxCutPercent)
		}
	}
	for _, r := range s.rules.All {
		if r.TTL == nil && r.Declared {
			t.calendars = append(t.calendars, nil)
		} else {
			t.calendars = append(t.calendars, expiry.NewCalendar(s.started, sharedHorizon/time.Duration(max(sharing, 1))))
		}
	}
	return t
}

func (s *scan) readsTTL(r *rule.Rule) bool {
	return s.Growth == nil && !r.Ignore && (r.TTL != nil || s.AllTTLs)
}

// checksTTL reports whether a rule's TTLs can be findings.
func (s *scan) checksTTL(r *rule.Rule) bool {
	return r.TTL != nil || !r.Declared && s.AllTTLs && len(s.spec.Prefixes) == 0
}

func (s *scan) judgeTTL(node *server.Node, key *rule.Key) {
	t, r := &s.ttls, key.Rule
	if !s.readsTTL(r) {
		return
	}
	if key.TTLErr != nil && s.checksTTL(r) {
		t.doubts.note(r, key.TTLErr)
	}
	if !key.ReadAt.IsZero() && key.TTL != rule.NoTTL {
		crowd := cmp.Or(t.calendars[r.Index], t.calendars[0]).Add(key.Due())
		if !r.Declared && crowd > 0 && crowd%witnessEvery == 0 {
			t.witnesses.Offer(tally.IDOf(key.Name), tally.Score{crowd}, func() witness { return witness{key.Due(), tally.Stem(key.Name)} })
		}
	}
	counts := &t.counts[r.Index]
	if !key.ReadAt.IsZero() {
		counts.read++
	}
	switch key.TTLFault() {
	case "":
		return
	case v1alpha1.KindMissingTTL:
		counts.missing++
	default:
		counts.long++
		if r.Repairs() {
			t.offenders[r.Index].see(key.Name)
		}
	}
	s.recordFault(t.faultsUnder(r), node, key, fate{outcome: v1alpha1.OutcomeReported})
}

func (t *ttls) faultsUnder(r *rule.Rule) *faults {
	if r.Repairs() {
		return t.repairable
	}
	return t.reported
}

// unlinked resolves the fault, if any, of a key that was deleted for its size.
func (t *ttls) unlinked(key *rule.Key) {
	if kind := key.TTLFault(); kind != "" {
		faults := t.faultsUnder(key.Rule)
		faults.resolved++
		for _, e := range faults.entriesOf(kind, key) {
			e.Outcome = v1alpha1.OutcomeUnlinked
		}
	}
}

func (s *scan) recordFault(into *faults, node *server.Node, key *rule.Key, f fate) {
	var urgency int64
	if f.outcome == v1alpha1.OutcomeSpared || f.outcome == v1alpha1.OutcomeFailed {
		urgency = 1
	}
	kind, score := key.TTLFault(), tally.Score{urgency, key.Bytes, key.Length}
	if into.found++; f.outcome == v1alpha1.OutcomeRepaired {
		into.resolved++
	}
	into.offer(kind, key, score, func() *entry { return s.newEntry(kind, node, key, key.TTLBreach()).settle(f) })
}

func (s *scan) findCliffs() {
	t := &s.ttls
	for _, r := range s.rules.All {
		if !s.checksTTL(r) {
			continue
		}
		for _, found := range t.calendars[r.Index].Cliffs() {
			t.cliffs = append(t.cliffs, &cliff{found, r, fate{outcome: v1alpha1.OutcomeReported}})
		}
	}
	t.forecast = expiry.Forecast(slices.DeleteFunc(slices.Clone(t.calendars), func(c *expiry.Calendar) bool { return c == nil }))
}

// totals returns how many TTL findings there are, and how many of them remain.
func (t *ttls) totals() (found, left int64) {
	found = t.reported.found + t.repairable.found + int64(len(t.cliffs))
	left = found - t.reported.resolved - t.repairable.resolved
	for _, c := range t.cliffs {
		if c.fate.outcome == v1alpha1.OutcomeRepaired {
			left--
		}
	}
	return found, left
}

func (s *scan) ttlFindings() []v1alpha1.Finding {
	var findings []v1alpha1.Finding
	witnesses := s.ttls.witnesses.Items()
	cliffs := slices.SortedStableFunc(slices.Values(s.ttls.cliffs), func(a, b *cliff) int { return a.From.Compare(b.From) })
	for _, c := range cliffs[:min(len(cliffs), listedOthers)] {
		e := entry{Finding: v1alpha1.Finding{
			Kind: v1alpha1.KindExpiryCliff, Prefix: s.show(s.prefixOf(c, witnesses)), Keys: c.Keys, Time: &metav1.Time{Time: c.From},
			Message: fmt.Sprintf("%d keys expire within %s at %s", c.Keys, v1alpha1.Duration(max(c.To.Sub(c.From), time.Second)), c.From.UTC().Format(time.RFC3339)),
		}}
		findings = append(findings, e.settle(c.fate).Finding)
	}
	for _, kind := range []v1alpha1.FindingKind{v1alpha1.KindMissingTTL, v1alpha1.KindLongTTL} {
		repairable, reported := s.ttls.repairable.list(kind), s.ttls.reported.list(kind)
		for _, e := range repairable {
			if kind == v1alpha1.KindLongTTL && e.Outcome == v1alpha1.OutcomeReported && s.ttls.cutsBlocked[e.rule.Index] {
				e.settle(fate{v1alpha1.OutcomeReported, "not cut: so many keys break this limit that it may be mistyped"})
			}
		}
		// Each list has half the places, and whatever the other leaves.
		repairable = repairable[:min(len(repairable), max(listedOthers/2, listedOthers-len(reported)))]
		entries := slices.Concat(repairable, reported[:min(len(reported), listedOthers-len(repairable))])
		slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(mended(a), mended(b)) })
		findings = append(findings, s.findingsOf(entries)...)
	}
	return findings
}

// prefixOf returns a cliff's declared prefix, or the discovered one that most of its witnesses share.
func (s *scan) prefixOf(c *cliff, witnesses []witness) string {
	votes, total := map[string]int{}, 0
	for _, w := range witnesses {
		if c.Holds(w.due) {
			votes[s.prefixes.Of(c.rule, w.stem)]++
			total++
		}
	}
	for prefix, n := range votes {
		if 2*n > total {
			return prefix
		}
	}
	return c.rule.Prefix
}

// mended sorts the findings that need nobody's attention last.
func mended(e *entry) int {
	if e.Outcome == v1alpha1.OutcomeRepaired {
		return 1
	}
	return 0
}
