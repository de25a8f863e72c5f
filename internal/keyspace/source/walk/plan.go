package walk

import (
	"math"

	"golang.org/x/sync/semaphore"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

// plan is what is worked out once for a rule, and not for each of its keys.
type plan struct {
	facts.Needs
	// frequency is true if a key's LFU counter is read, as it is with its size wherever the counters tell hot keys.
	frequency bool
	// floor is the reported memory below which a key cannot break a limit on its length.
	floor int64
	// fieldTTLs is true if a hash with no TTL may expire field by field.
	fieldTTLs bool
}

// minNodeBytes is the least memory that a node of a list or a stream takes.
const minNodeBytes = 40

func (w *Walker) plan() {
	w.precise = semaphore.NewWeighted(1)
	usesLFU, fieldTTLs := w.Database.Traffic.Source == v1alpha1.HotKeySourceLFU, w.Database.MayHoldFieldTTLs()
	for _, r := range w.Rules.All {
		needs := w.Needs(r)
		judgesTTL := needs.TTL && r.TTL != nil || needs.Protections
		w.plans = append(w.plans, plan{Needs: needs, frequency: needs.Size && usesLFU, floor: w.floor(&r.Limits), fieldTTLs: judgesTTL && fieldTTLs})
		w.needed.Needs = w.needed.With(needs)
	}
	w.needed.frequency = w.needed.Size && usesLFU
}

func (w *Walker) floor(limits *v1alpha1.BigKey) int64 {
	// At their densest, a string takes a byte for each, a hash 4 for each field, and other collections 2
	// for each element, of which half is relied on. A compressed list packs up to 32 elements in a byte.
	elements := facts.LengthLimit(limits, facts.List)
	if w.Node.ListsMayBeCompressed && elements > 0 {
		elements = elements/32 + 1
	}
	if !w.Node.ExactMemory {
		// The sampled nodes of a list can be nearly empty and the others full. Only a figure too small to
		// hold the samples has covered every node.
		elements = min(elements, firstSamples*minNodeBytes)
	}
	floor := int64(math.MaxInt64)
	for _, bytes := range []int64{facts.LengthLimit(limits, facts.String), 4 * facts.LengthLimit(limits, facts.Hash), elements} {
		if bytes > 0 {
			floor = min(floor, bytes)
		}
	}
	return floor
}
