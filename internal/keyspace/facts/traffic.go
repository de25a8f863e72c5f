package facts

import (
	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// Traffic is what a sample of a database's requests showed.
type Traffic struct {
	// Source is how hot keys are found, or "" if they are not.
	Source v1alpha1.HotKeySource
	// Hot holds the keys that the sample showed to be hot. There are none for the source LFU, where a key is hot if
	// its own counter is above MaxFrequency.
	Hot          []HotKey
	MaxFrequency int64
	// Err is why other keys may be hot too, and what to do about that.
	Err error
}

// HotKey is a key that takes too many requests or bytes.
type HotKey struct {
	Name string
	// Excess is what was measured, in percent of its limit.
	Excess  int64
	Message string
}

// HotByFrequency reports whether the key's LFU counter was read, and is above the limit.
func (k *Key) HotByFrequency() bool {
	return k.Frequency > 0 && k.Frequency > k.Database.Traffic.MaxFrequency
}

// SampledHotKeys returns the keys that any database's sample showed to be hot.
func (s *Scope) SampledHotKeys() map[ID]bool {
	hot := map[ID]bool{}
	for _, db := range s.Databases {
		for _, sampled := range db.Traffic.Hot {
			hot[(&Key{Name: sampled.Name, Database: db}).ID()] = true
		}
	}
	return hot
}
