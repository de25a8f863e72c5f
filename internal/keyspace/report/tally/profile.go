// Package tally sums keys by prefix, in memory that does not grow with their number.
package tally

import (
	"math/bits"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

// Profile describes the keys of one prefix.
type Profile struct {
	// Prefix is not escaped or masked. A discovered "" holds the keys that fit no other prefix.
	Prefix     string
	Discovered bool
	// RuleIndex is that of the rule which governs its keys.
	RuleIndex int

	Keys, BigKeys   int64
	Bytes, MaxBytes int64
	// MaxUnlimitedBytes is the memory of the largest key that is not big and has no maxSize to break.
	MaxUnlimitedBytes int64
	// P99Bytes is a power of two that at least 99% of the keys' memory sizes are below.
	P99Bytes int64

	// These cover the keys whose TTLs were read.
	WithTTL, WithoutTTL int64
	MaxTTL              time.Duration

	sizes [64]int64 // keys by the number of bits in their memory size
}

func (p *Profile) add(key *facts.Key) {
	p.Keys++
	if key.Big() {
		p.BigKeys++
	} else if key.Rule.Limits.MaxSize == 0 {
		p.MaxUnlimitedBytes = max(p.MaxUnlimitedBytes, key.Bytes)
	}
	p.Bytes, p.MaxBytes = p.Bytes+key.Bytes, max(p.MaxBytes, key.Bytes)
	p.sizes[bits.Len64(uint64(max(key.Bytes, 0)))]++
	switch {
	case key.ReadAt.IsZero():
	case key.Lifetime() == facts.NoTTL:
		p.WithoutTTL++
	default:
		p.WithTTL, p.MaxTTL = p.WithTTL+1, max(p.MaxTTL, key.Lifetime())
	}
}

func (p *Profile) absorb(other *Profile) {
	p.Keys, p.BigKeys, p.WithoutTTL = p.Keys+other.Keys, p.BigKeys+other.BigKeys, p.WithoutTTL+other.WithoutTTL
	p.Bytes, p.MaxBytes = p.Bytes+other.Bytes, max(p.MaxBytes, other.MaxBytes)
	p.MaxUnlimitedBytes = max(p.MaxUnlimitedBytes, other.MaxUnlimitedBytes)
	p.WithTTL, p.MaxTTL = p.WithTTL+other.WithTTL, max(p.MaxTTL, other.MaxTTL)
	for i, keys := range other.sizes {
		p.sizes[i] += keys
	}
}

func (p *Profile) finished() Profile {
	done := *p
	for size, covered := 0, int64(0); covered*100 < p.Keys*99; size++ {
		covered, done.P99Bytes = covered+p.sizes[size], 1<<size
	}
	return done
}
