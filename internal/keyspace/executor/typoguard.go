package executor

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/words"
)

// TypoAllowance is how many obvious offenders a rule may lose in an hour, whatever their share of its keys.
const TypoAllowance = 10

// LooksMistyped reports whether so many of a rule's keys break one of its limits that the limit may be mistyped.
func LooksMistyped(offenders, keys int64, maxPercent int32) bool {
	return offenders*100 > keys*int64(maxPercent)
}

// typoGuard follows the distinct keys that break one limit, across the scans of an hour. Without that memory, a
// mistyped limit would take a few keys in every scan.
type typoGuard struct {
	*finding.Limit
	// earlier is what other scans changed, and changed what this one adds.
	earlier, changed v1alpha1.OffenderEntry
	// seen counts the keys that break the limit now, and repeats those of them that are among the earlier ones.
	seen, repeats int64
	// unprotected counts those that no protection is known to spare, and obvious those of them that would offend anybody.
	unprotected, obvious int64

	// decide sets the rest. offenders and keys are the hour's.
	offenders, keys int64
	blocked         bool
	// allowed is how many of the unprotected keys may be changed. left also has room for keys that appear later.
	allowed, left int64
}

func newTypoGuard(limit *finding.Limit, ledger v1alpha1.Ledger, now time.Time) *typoGuard {
	g := &typoGuard{Limit: limit, changed: v1alpha1.OffenderEntry{Rule: limit.ID}}
	if !g.isOff() {
		g.earlier = ledger.OffendersOf(limit.ID, now)
	}
	return g
}

// isOff reports whether the rule may change all its keys, so that nothing need be stored.
func (g *typoGuard) isOff() bool { return g.MaxPercent >= 100 }

// see counts a key that breaks the limit.
func (g *typoGuard) see(f *finding.Finding, protected bool) {
	g.seen++
	if g.isRepeat(f.Key.Name) {
		g.repeats++
	}
	if protected {
		return
	}
	g.unprotected++
	if f.Obvious {
		g.obvious++
	}
}

// decide is called once every key has been seen.
func (g *typoGuard) decide(actionRemoves bool) {
	others := max(g.earlier.Keys-g.repeats, 0)
	g.offenders, g.keys = g.seen+g.UnseenOffenders+others, max(g.Judged, g.seen+g.UnseenOffenders)
	if actionRemoves {
		g.keys += others // They were the rule's too, and no scan can count them now.
	}
	g.blocked = LooksMistyped(g.offenders, g.keys, g.MaxPercent)
	switch {
	case !g.blocked:
		g.allowed, g.left = g.unprotected, g.unprotected+g.keys*int64(g.MaxPercent)/100-g.offenders
	case g.offenders <= TypoAllowance:
		g.allowed, g.left = g.obvious, g.obvious
	}
}

// blocks reports whether a key must stay because the limit may be mistyped.
func (g *typoGuard) blocks(obvious bool) bool {
	return g.blocked && (!obvious || g.offenders > TypoAllowance)
}

// explain returns the message for a guard that holds keys back.
func (g *typoGuard) explain(policy *match.Policy, noun string) string {
	return fmt.Sprintf("The typo guard keeps %s under %s: %d of its %d keys were %s in the last hour, which is over %d%%, so %s may be mistyped. Correct it, or raise %s.",
		words.Plural(g.unprotected-g.allowed, noun), policy.RuleName(g.Rule), g.offenders, g.keys, g.OffendersAre, g.MaxPercent, g.Field, g.PercentField)
}

// remember notes a key that was changed, or may have been.
func (g *typoGuard) remember(name string) {
	if g.isRepeat(name) {
		return
	}
	g.changed.Keys++
	if len(g.changed.Names) < v1alpha1.MaxOffenderNames {
		g.changed.Names = append(g.changed.Names, nameChecksum(name))
	}
}

func (g *typoGuard) isRepeat(name string) bool {
	return len(g.earlier.Names) > 0 && slices.Contains(g.earlier.Names, nameChecksum(name))
}

func nameChecksum(name string) int32 {
	sum := sha256.Sum256([]byte(name))
	return int32(binary.BigEndian.Uint32(sum[:]) >> 1)
}
