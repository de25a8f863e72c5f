package rule

import (
	"fmt"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// The types of key whose length can be measured, as TYPE names them.
const (
	String    = "string"
	Hash      = "hash"
	List      = "list"
	Set       = "set"
	SortedSet = "zset"
	Stream    = "stream"
)

var lengthCommands = map[string]string{String: "STRLEN", Hash: "HLEN", List: "LLEN", Set: "SCARD", SortedSet: "ZCARD", Stream: "XLEN"}

// LengthCommand returns the command that gives the length of a type of key, or "" for a module's type.
func LengthCommand(keyType string) string { return lengthCommands[keyType] }

const (
	// MaxSamples is the most elements that one MEMORY USAGE may visit.
	MaxSamples = 50_000
	// MinSampleBytes is the least memory taken by anything that MEMORY USAGE samples: an element of a hash
	// table or a skip list, or a node of a list or a stream.
	MinSampleBytes = 12
	// NoTTL is the TTL of a key that never expires.
	NoTTL = -time.Millisecond
)

// Key is what was measured of one key. Only what its rule needs is measured.
type Key struct {
	Name string
	Rule *Rule
	// Gone is true if the key vanished or changed its type while it was measured.
	Gone bool

	// Bytes is its memory, or 0 if that is not known.
	Bytes int64
	// Samples is how many elements Bytes was extrapolated from, or 0 if Bytes is exact.
	Samples int64
	Type    string
	// Length is in bytes for a string, and in elements for a collection.
	Length int64
	// Groups counts a stream's consumer groups.
	Groups int64

	// TTL was read at ReadAt, which is zero if it was not.
	TTL    time.Duration
	ReadAt time.Time
	// Frequency is the LFU counter.
	Frequency int64

	// The server's refusals to tell each of those.
	BytesErr, LengthErr, GroupsErr, TTLErr, FrequencyErr error
}

// Due returns when a key with a TTL expires.
func (k *Key) Due() time.Time { return k.ReadAt.Add(k.TTL) }

// Elements returns how many elements a collection holds, and 0 for a string.
func (k *Key) Elements() int64 {
	if k.Type == String {
		return 0
	}
	return k.Length
}

// ElementBytes returns the least memory that each element takes when the key's memory is sampled.
func (k *Key) ElementBytes() int64 {
	if k.Type == List || k.Type == Stream {
		return 0 // These pack many elements in a node.
	}
	return MinSampleBytes
}

// ProvenBytes returns memory that the key is certain to use. A sampled figure can be 1000 times too high,
// so only the sampled elements count, or else the least that so many elements can take.
func (k *Key) ProvenBytes() int64 {
	if k.Samples == 0 {
		return k.Bytes
	}
	if k.Length == 0 {
		return 0
	}
	sampled := int64(float64(k.Bytes) * float64(k.Samples) / float64(k.Length))
	return min(k.Bytes, max(sampled, k.Length*k.ElementBytes()))
}

// TooLong reports whether the key breaks a limit on its length.
func (k *Key) TooLong() bool {
	limit := k.Rule.LengthLimit(k.Type)
	return limit > 0 && k.Length > limit
}

// TooLarge reports whether the key is proven to break maxSize.
func (k *Key) TooLarge() bool {
	return k.Rule.Limits.MaxSize > 0 && k.ProvenBytes() > int64(k.Rule.Limits.MaxSize)
}

// Big reports whether the key is proven to break a limit.
func (k *Key) Big() bool { return k.TooLong() || k.TooLarge() }

// Breach says which limit a big key breaks.
func (k *Key) Breach() string {
	switch {
	case k.TooLong() && k.Type == String:
		return fmt.Sprintf("%d bytes long, limit %s", k.Length, k.Rule.Limits.MaxStringSize)
	case k.TooLong():
		return fmt.Sprintf("%d elements, limit %d", k.Length, k.Rule.LengthLimit(k.Type))
	case k.Samples > 0:
		return fmt.Sprintf("at least %d bytes of memory, limit %s", k.ProvenBytes(), k.Rule.Limits.MaxSize)
	}
	return fmt.Sprintf("%d bytes of memory, limit %s", k.Bytes, k.Rule.Limits.MaxSize)
}

var errSampled = fmt.Errorf("this server only estimates the memory of collections above %d elements; set maxElements as well", MaxSamples)

// Doubt returns why a key that is not proven big cannot be called clean either, or nil.
func (k *Key) Doubt() error {
	switch {
	case k.LengthErr != nil:
		return k.LengthErr
	case k.Rule.Limits.MaxSize == 0:
		return nil
	case k.BytesErr != nil:
		return k.BytesErr
	case k.Samples > 0:
		return errSampled
	}
	return nil
}

// TTLFault returns MissingTTL or LongTTL if the key's TTL breaks its rule, and "" otherwise.
func (k *Key) TTLFault() v1alpha1.FindingKind {
	switch ttl := k.Rule.TTL; {
	case ttl == nil || k.ReadAt.IsZero():
		return ""
	case k.TTL == NoTTL:
		return v1alpha1.KindMissingTTL
	case ttl.Max > 0 && k.TTL > ttl.Max.Std():
		return v1alpha1.KindLongTTL
	}
	return ""
}

// TTLBreach describes the key's TTLFault.
func (k *Key) TTLBreach() string {
	if k.TTL == NoTTL {
		return "no TTL"
	}
	return fmt.Sprintf("TTL %s, limit %s", v1alpha1.Duration((k.TTL + time.Second - 1).Truncate(time.Second)), k.Rule.TTL.Max)
}
