package keyspace

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// offenders follows the distinct keys that break one limit of one rule, across the scans of an hour. Without it, a
// mistyped limit would take a few keys in every scan.
type offenders struct {
	// earlier is what other scans changed, and changed what this one adds.
	earlier, changed v1alpha1.OffenderEntry
	// repeats counts the earlier keys that break the limit again.
	repeats int64
	// unlimited is true if the rule may change all its keys, so that nothing need be stored.
	unlimited bool
}

func (s *scan) newOffenders(id string, percent int32) *offenders {
	if percent >= 100 {
		return &offenders{unlimited: true}
	}
	return &offenders{earlier: s.Ledger.OffendersOf(id, s.started), changed: v1alpha1.OffenderEntry{Rule: id}}
}

// see notes a key that breaks the limit now.
func (o *offenders) see(name string) {
	if o.isRepeat(name) {
		o.repeats++
	}
}

// add notes a key that was changed, or may have been.
func (o *offenders) add(name string) {
	if o.isRepeat(name) {
		return
	}
	o.changed.Keys++
	if len(o.changed.Names) < v1alpha1.MaxOffenderNames {
		o.changed.Names = append(o.changed.Names, nameChecksum(name))
	}
}

// others counts the hour's earlier offenders that this scan has not seen offend again.
func (o *offenders) others() int64 { return max(o.earlier.Keys-o.repeats, 0) }

func (o *offenders) isRepeat(name string) bool {
	return len(o.earlier.Names) > 0 && slices.Contains(o.earlier.Names, nameChecksum(name))
}

func nameChecksum(name string) int32 {
	sum := sha256.Sum256([]byte(name))
	return int32(binary.BigEndian.Uint32(sum[:]) >> 1)
}
