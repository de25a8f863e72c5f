package facts

import (
	"fmt"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// NoTTL is the TTL of a key that never expires.
const NoTTL = -time.Millisecond

// Due returns when a key with a TTL expires.
func (k *Key) Due() time.Time { return k.ReadAt.Add(k.TTL) }

// Lifetime returns how long the key has left, or NoTTL. A hash whose fields all expire goes with the last of them.
func (k *Key) Lifetime() time.Duration {
	if k.FieldsWithTTL && !k.FieldsWithoutTTL {
		return k.LongestFieldTTL
	}
	return k.TTL
}

// TTLFault returns MissingTTL or LongTTL if the key's TTL breaks its rule, and "" otherwise.
func (k *Key) TTLFault() v1alpha1.FindingKind {
	switch ttl := k.Rule.TTL; {
	case ttl == nil || k.ReadAt.IsZero():
		return ""
	case k.TTLErr != nil && !k.FieldsWithoutTTL:
		return "" // Its fields may all expire.
	case k.Lifetime() == NoTTL:
		return v1alpha1.KindMissingTTL
	case ttl.Max > 0 && k.Lifetime() > ttl.Max.Std():
		return v1alpha1.KindLongTTL
	}
	return ""
}

// TTLBreach describes the key's TTLFault.
func (k *Key) TTLBreach() string {
	if k.Lifetime() == NoTTL {
		return "no TTL"
	}
	return fmt.Sprintf("TTL %s, limit %s", v1alpha1.Duration((k.Lifetime() + time.Second - 1).Truncate(time.Second)), k.Rule.TTL.Max)
}
