package bloom

import (
	"crypto/sha256"
	"encoding/binary"
	"math"

	"cacheguard.dev/cacheguard/workload/internal/ident"
)

// headerSize is the length of the text before the bits. header.lua has the same number.
const headerSize = 160

// hash gives an id's bits. Its halves have 40 bits each, so Lua's floating point computes with them exactly.
type hash struct{ start, step uint64 }

func hashOf[K ID](id K) hash {
	sum := sha256.Sum256([]byte(ident.Format(id)))
	return hash{binary.BigEndian.Uint64(sum[:]) >> 24, binary.BigEndian.Uint64(sum[8:]) >> 24}
}

// hashAll returns the ids' hashes as a script's arguments.
func hashAll[K ID](ids []K) []any {
	args := make([]any, 0, 2*len(ids))
	for _, id := range ids {
		h := hashOf(id)
		args = append(args, h.start, h.step)
	}
	return args
}

// shape is a filter's size, and the options that it meets.
type shape struct {
	Options
	bits, hashes uint64
}

// shapeFor returns the smallest filter that meets the options and has room for the given number of ids.
func shapeFor(options Options, ids int64) shape {
	if ids > int64(options.Capacity) {
		options.Capacity = int(min(2*ids, maxCapacity))
	}
	// The rate is an upper limit, so aim a tenth below it: a full filter scatters around its aim.
	rate := 0.9 * float64(options.FalsePositivesPerMillion) / 1e6
	hashes := max(1, math.Round(-math.Log2(rate)))
	bits := -hashes * float64(options.Capacity) / math.Log1p(-math.Pow(rate, 1/hashes))
	return shape{Options: options, bits: (uint64(max(bits, 1024)) + 8) &^ 7, hashes: uint64(hashes)}
}

// set sets an id's bits in a bitmap that starts with room for the header, as position in header.lua does.
func (s shape) set(bitmap []byte, h hash) {
	for i := range s.hashes {
		// The cubic term keeps the positions apart when the step shares a factor with the size.
		position := (h.start + i*h.step + i*i*i) % s.bits
		bitmap[headerSize+position/8] |= 0x80 >> (position % 8)
	}
}
