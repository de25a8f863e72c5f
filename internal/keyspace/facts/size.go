package facts

import (
	"cmp"
	"errors"
	"fmt"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

const (
	// MaxSamples is the most elements that one MEMORY USAGE may visit.
	MaxSamples = 50_000
	// MinSampleBytes is the least memory taken by anything that MEMORY USAGE samples: an element of a hash
	// table or a skip list, or a node of a list or a stream.
	MinSampleBytes = 12
)

// LengthLimit returns the greatest length allowed for a key of a type, or 0 if there is no limit.
func LengthLimit(limits *v1alpha1.BigKey, keyType string) int64 {
	switch keyType {
	case String:
		return int64(limits.MaxStringSize)
	case Hash:
		return int64(cmp.Or(limits.MaxHashFields, limits.MaxElements))
	case List, Set, SortedSet, Stream, Array:
		return int64(limits.MaxElements)
	}
	return 0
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
	limit := LengthLimit(&k.Rule.Limits, k.Type)
	return limit > 0 && k.Length > limit
}

// TooLarge reports whether the key is proven to break maxSize.
func (k *Key) TooLarge() bool {
	return k.Rule.Limits.MaxSize > 0 && k.ProvenBytes() > int64(k.Rule.Limits.MaxSize)
}

// Big reports whether the key is proven to break a limit.
func (k *Key) Big() bool { return k.TooLong() || k.TooLarge() }

// ObviouslyBig reports whether the key would be big to anybody, whatever limit its rule has: it breaks the default
// limits, or takes 1 MiB.
func (k *Key) ObviouslyBig() bool { return k.longerThanDefault() || k.ProvenBytes() >= largeBytes }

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
	defaults := v1alpha1.DefaultBigKey()
	limit := LengthLimit(&defaults, k.Type)
	return limit > 0 && k.Length > limit
}

// SizeBreach says which limit a big key breaks.
func (k *Key) SizeBreach() string {
	switch {
	case k.TooLong() && k.Type == String:
		return fmt.Sprintf("%d bytes long, limit %s", k.Length, k.Rule.Limits.MaxStringSize)
	case k.TooLong():
		return fmt.Sprintf("%d elements, limit %d", k.Length, LengthLimit(&k.Rule.Limits, k.Type))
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

// SizeUnchecked returns why a key that is not proven big cannot be called clean either, or nil.
func (k *Key) SizeUnchecked() error {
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
