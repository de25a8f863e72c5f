package rule

import (
	"errors"
	"fmt"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/livestate"
)

// The types of key whose length can be measured, as TYPE names them.
const (
	String    = "string"
	Hash      = "hash"
	List      = "list"
	Set       = "set"
	SortedSet = "zset"
	Stream    = "stream"
	Array     = "array"
)

var lengthCommands = map[string]string{String: "STRLEN", Hash: "HLEN", List: "LLEN", Set: "SCARD", SortedSet: "ZCARD", Stream: "XLEN", Array: "ARCOUNT"}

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
	// Untrusted is true if Bytes comes from an engine or a module that is not known, and so proves nothing.
	Untrusted bool
	// FieldsWithTTL and FieldsWithoutTTL are true if such a field was seen in a hash that has no TTL of its own.
	FieldsWithTTL, FieldsWithoutTTL bool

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
	// LongestFieldTTL is the longest among the fields that were seen.
	LongestFieldTTL time.Duration
	// Frequency is the LFU counter.
	Frequency int64

	// Library is nil unless the key is recognised as a client library's.
	Library *Library

	// The server's refusals to tell each of those.
	BytesErr, LengthErr, GroupsErr, TTLErr, FrequencyErr error
}

// Library says what a key is to the client library that wrote it.
type Library struct {
	livestate.Match
	// Doubt is why the key may be something else.
	Doubt error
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

// ModuleType reports whether the key has a type whose length cannot be measured.
func (k *Key) ModuleType() bool { return k.Type != "" && LengthCommand(k.Type) == "" }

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
	if k.Untrusted {
		return 0
	}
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

// PlainlyBig reports whether the key would be big to anybody, whatever limit its rule has: it breaks the default
// limits, or takes 1 MiB.
func (k *Key) PlainlyBig() bool { return k.longerThanDefault() || k.ProvenBytes() >= largeBytes }

// SlowToFree reports whether the key may block the server if it is freed on the main thread.
func (k *Key) SlowToFree() bool {
	if k.ModuleType() {
		return k.BytesErr != nil || k.Untrusted || k.Bytes >= largeBytes
	}
	return k.Type != String && (k.LengthErr != nil || k.longerThanDefault())
}

// largeBytes is the memory from which a key is large whatever its length.
const largeBytes = 1 << 20

func (k *Key) longerThanDefault() bool {
	defaults := Rule{Limits: v1alpha1.DefaultBigKey()}
	limit := defaults.LengthLimit(k.Type)
	return limit > 0 && k.Length > limit
}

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

var (
	errSampled   = fmt.Errorf("this server only estimates the memory of collections above %d elements; set maxElements as well", MaxSamples)
	errUntrusted = errors.New("INFO does not show Redis or Valkey with only their own modules, so memory figures prove nothing; " +
		"use maxElements and maxStringSize in place of maxSize")
	errNoLength    = errors.New("the elements of a module's type cannot be counted; give such keys a prefix with maxSize alone")
	errUnknownType = errors.New("nothing can be measured of an unknown module's or engine's own type; give such keys a prefix with ignore")
)

// Doubt returns why a key that is not proven big cannot be called clean either, or nil.
func (k *Key) Doubt() error {
	switch {
	case k.LengthErr != nil:
		return k.LengthErr
	case k.ModuleType() && k.Untrusted:
		return errUnknownType
	case k.ModuleType() && k.Rule.Limits.MaxElements > 0:
		return errNoLength
	case k.Rule.Limits.MaxSize == 0:
		return nil
	case k.BytesErr != nil:
		return k.BytesErr
	case k.Untrusted:
		return errUntrusted
	case k.Samples > 0:
		return errSampled
	}
	return nil
}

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
