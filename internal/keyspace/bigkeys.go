package keyspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/change"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
)

// class is the big keys of one type under one rule.
type class struct {
	rule    int
	keyType string
}

// bigKeys is what a scan knows of keys' sizes.
type bigKeys struct {
	found  int64
	left   map[class]int64 // those of them that are still there
	listed *tally.Top[*entry]
	doubts doubts
	// By rule: how many keys were judged, how many could be unlinked, and the largest of those.
	judged, eligible []int64
	candidates       []*tally.Top[candidate]
	// keysizes holds each node's histograms from before the walk, less the keys that were unlinked.
	keysizes map[string]map[string]server.Histogram
}

type candidate struct {
	key  rule.Key
	node *server.Node
}

func (s *scan) newBigKeys() bigKeys {
	rules := len(s.rules.All)
	b := bigKeys{
		left: map[class]int64{}, listed: tally.NewTop[*entry](listedBigKeys), judged: make([]int64, rules), eligible: make([]int64, rules),
		keysizes: map[string]map[string]server.Histogram{},
	}
	for range rules {
		b.candidates = append(b.candidates, tally.NewTop[candidate](int(s.allowance().unlinks)))
	}
	return b
}

// weight orders big keys. Where MEMORY is blocked, their lengths do.
func weight(key *rule.Key) int64 { return cmp.Or(key.Bytes, key.Length) }

// judgeSize reports whether a key is big, and not one that SCAN has repeated.
func (s *scan) judgeSize(node *server.Node, key *rule.Key) bool {
	b, r := &s.big, key.Rule
	if !key.Big() {
		doubt := key.Doubt()
		if b.doubts.note(r, doubt); doubt == nil {
			b.judged[r.Index]++
		}
		return false
	}
	id := tally.IDOf(key.Name)
	if _, repeated := b.listed.Get(id); repeated {
		return false
	}
	b.found++
	b.judged[r.Index]++
	b.left[class{r.Index, key.Type}]++
	f := fate{outcome: v1alpha1.OutcomeReported}
	if r.Unlinks() {
		var spared bool
		if f, spared = s.spareFromUnlink(node, key, id); !spared {
			b.eligible[r.Index]++
			b.candidates[r.Index].Offer(id, weight(key), func() candidate { return candidate{*key, node} })
		}
	}
	b.listed.Offer(id, weight(key), func() *entry { return s.newEntry(v1alpha1.KindBigKey, node, key, key.Breach()).settle(f) })
	return true
}

var consumed = fate{v1alpha1.OutcomeSpared, "the stream has consumer groups: trim it instead"}

// spareFromUnlink returns why a big key must stay whatever the budget. Otherwise its outcome is open: "".
func (s *scan) spareFromUnlink(node *server.Node, key *rule.Key, id tally.ID) (fate, bool) {
	if f, spared := s.spare(node, key); spared {
		return f, true
	}
	switch {
	case s.isHot(key, id):
		return fate{v1alpha1.OutcomeSpared, "the key is hot, and losing it would send its readers to the database"}, true
	case key.Groups > 0:
		return consumed, true
	case rule.LengthCommand(key.Type) == "":
		return fate{v1alpha1.OutcomeSpared, "its size is a module's estimate, or its type is unknown, so the size cannot be proven"}, true
	case key.GroupsErr != nil:
		return fate{v1alpha1.OutcomeSpared, "the stream may have consumer groups: " + key.GroupsErr.Error()}, true
	}
	return fate{}, false
}

// unlink deletes the largest candidates that the typo guard and the budget allow.
func (s *scan) unlink(ctx context.Context) error {
	var queue []candidate
	var eligible int64
	s.changes.held = map[*rule.Rule]string{}
	for _, r := range s.rules.All {
		if s.big.eligible[r.Index] == 0 {
			continue
		}
		if offenders, keys := s.census(r); r.LooksLikeTypo(offenders, keys) {
			s.changes.held[r] = "not unlinked: so many keys break this limit that it may be mistyped"
			s.changes.note(ReasonUnlinkBlocked, fmt.Sprintf("Nothing was unlinked under %s: %d of its %d keys are big, which is over %d%%, "+
				"so a limit may be mistyped. Correct it, or raise bigKey.maxUnlinkPercent.", s.name(r), offenders, keys, r.Limits.MaxUnlinkPercent))
			continue
		}
		s.changes.held[r] = "not unlinked: the hourly budget is spent"
		queue, eligible = append(queue, s.big.candidates[r.Index].Items()...), eligible+s.big.eligible[r.Index]
	}
	slices.SortStableFunc(queue, func(a, b candidate) int { return cmp.Compare(weight(&b.key), weight(&a.key)) })
	queue = queue[:min(int64(len(queue)), s.allowance().unlinks)]
	if waiting := eligible - int64(len(queue)); waiting > 0 {
		s.changes.note(ReasonBudgetExhausted, fmt.Sprintf("The hourly budget leaves %s for later: wait, or raise scan.maxUnlinksPerHour.", count(waiting, "big key")))
	}
	if len(queue) == 0 {
		return nil
	}
	s.begin(PhaseUnlinking, int64(len(queue)))
	return s.spend(ctx, budget{unlinks: int64(len(queue))}, func() error {
		for i := range queue {
			if err := s.unlinkOne(ctx, queue[i].node, &queue[i].key); err != nil {
				s.changes.held = nil
				return queue[i].node.Explain(ctx, err)
			}
			s.advance(1)
		}
		return nil
	})
}

// census returns how many of a rule's keys are big, and how many were judged. A narrowed scan has seen
// only some types, and takes the rest from the scan before it.
func (s *scan) census(r *rule.Rule) (offenders, keys int64) {
	for c, n := range s.big.left {
		if c.rule == r.Index {
			offenders += n
		}
	}
	keys = s.big.judged[r.Index]
	if s.Growth == nil {
		return offenders, keys
	}
	last := s.Growth.last.memory
	for c, n := range last.left {
		if c.rule == r.Index && !slices.Contains(s.Growth.Types, c.keyType) {
			offenders += n
		}
	}
	// Every key that the database has lost since may have been this rule's.
	return offenders, max(keys, offenders, last.judged[r.Index]-max(last.databaseSize-s.databaseSize(), 0))
}

func (s *scan) unlinkOne(ctx context.Context, node *server.Node, key *rule.Key) (err error) {
	e := s.newEntry(v1alpha1.KindBigKey, node, key, key.Breach())
	log := s.Logger.With("key", e.Key, "node", node.Address, "type", e.Type, "bytes", key.Bytes, "breach", e.Message)
	f := fate{outcome: v1alpha1.OutcomeWouldUnlink}
	if s.spec.Scan.DryRun {
		log.InfoContext(ctx, "Would unlink a big key")
	} else {
		var outcome change.Outcome
		outcome, err = change.Unlink(ctx, node, key, func() error {
			if err := s.gate(ctx); err != nil {
				return err
			}
			log.InfoContext(ctx, "Unlinking a big key")
			return nil
		})
		if outcome.Result == change.NotSent {
			return err
		}
		if f = s.recordUnlink(ctx, node, key, e, outcome); outcome.Result == change.Done {
			log.InfoContext(ctx, "Unlinked a big key")
		} else {
			log.WarnContext(ctx, "A big key was not seen to be unlinked", "outcome", f.outcome, "why", f.why)
		}
	}
	if len(s.changes.attempts) < listedBigKeys {
		s.changes.attempts = append(s.changes.attempts, e.settle(f))
	}
	return err
}

func (s *scan) recordUnlink(ctx context.Context, node *server.Node, key *rule.Key, e *entry, outcome change.Outcome) fate {
	if outcome.Spent() {
		s.changes.spent.unlinks++
	}
	switch outcome.Result {
	case change.Done:
		s.big.left[class{key.Rule.Index, key.Type}]--
		s.changes.unlinked, s.changes.bytesFreed = s.changes.unlinked+1, s.changes.bytesFreed+key.Bytes
		s.forgetKeysize(node, key)
		if s.OnUnlink != nil {
			s.OnUnlink(v1alpha1.Unlink{Time: metav1.NewTime(time.Now()), Key: keyname.Shorten(e.Key), Bytes: key.Bytes, Message: e.Message})
		}
		return fate{outcome: v1alpha1.OutcomeUnlinked}
	case change.Changed:
		s.big.left[class{key.Rule.Index, key.Type}]--
		return fate{v1alpha1.OutcomeSpared, "it had shrunk, gone or been replaced when it was checked again"}
	case change.Consumed:
		return consumed
	}
	return s.failure(ctx, node, outcome)
}

// bigFindings lists the keys that an unlink was tried on, and then the largest of the others.
func (s *scan) bigFindings() []v1alpha1.Finding {
	entries, tried := slices.Clone(s.changes.attempts), map[tally.ID]bool{}
	for _, e := range entries {
		tried[e.id] = true
	}
	for _, e := range s.big.listed.Items() {
		if tried[e.id] || len(entries) == listedBigKeys {
			continue
		}
		if e.Outcome == "" {
			e.settle(fate{v1alpha1.OutcomeReported, cmp.Or(s.changes.held[e.rule], "not unlinked: the scan was cut short")})
		}
		entries = append(entries, e)
	}
	return s.findingsOf(entries)
}
