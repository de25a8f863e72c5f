package rule

import (
	"crypto/sha256"
	"fmt"
)

// TypoAllowance is how many plainly big keys a rule may unlink in an hour, whatever their share of its keys.
const TypoAllowance = 10

// Share is how many of a rule's keys broke one of its limits over the last hour.
type Share struct{ Offenders, Keys int64 }

// Exceeds reports whether so many keys broke the limit that it may be mistyped.
func (s Share) Exceeds(percent int32) bool { return s.Offenders*100 > s.Keys*int64(percent) }

// MayUnlink reports whether the typo guard lets a big key go.
func (s Share) MayUnlink(key *Key) bool {
	return !s.Exceeds(key.Rule.Limits.MaxUnlinkPercent) || s.Offenders <= TypoAllowance && key.PlainlyBig()
}

// UnlinkID names the rule's size limits, as they apply in one database, in a ledger.
func (r *Rule) UnlinkID(database int) string {
	l := r.Limits
	return checksum("%d %q %d %d %d %d", database, r.Prefix, int64(l.MaxSize), int64(l.MaxStringSize), l.MaxHashFields, l.MaxElements)
}

// CutID names the rule's longest TTL in a ledger. The rule must have a TTL.
func (r *Rule) CutID(database int) string {
	return checksum("%d %q %d", database, r.Prefix, int64(r.TTL.Max))
}

func checksum(format string, args ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return fmt.Sprintf("%x", sum[:4])
}
