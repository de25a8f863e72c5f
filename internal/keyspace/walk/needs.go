package walk

import "cacheguard.dev/cacheguard/internal/keyspace/rule"

// Needs says what to measure of a key.
type Needs struct {
	Size, TTL, Frequency bool
	// Protections asks what must be known before any change: the key's type, a stream's consumer groups, and the TTLs
	// of a hash's fields.
	Protections bool
}

// plan is what is worked out once for a rule, and not for each of its keys.
type plan struct {
	Needs
	// floor is the reported memory below which a key cannot break a limit on its length.
	floor int64
	// fieldTTLs is true if a hash with no TTL may expire field by field.
	fieldTTLs bool
}

// minNodeBytes is the least memory that a node of a list or a stream takes.
const minNodeBytes = 40

func (w *Walker) plan() {
	for _, r := range w.Rules.All {
		needs, floor := w.Needs(r), r.Floor(w.Node.ListsMayBeCompressed)
		if !w.Node.ExactMemory && r.LengthLimit(rule.List) > 0 {
			// The sampled nodes of a list can be nearly empty and the others full. Only a figure too small to
			// hold the samples has covered every node.
			floor = min(floor, surveySamples*minNodeBytes)
		}
		judgesTTL := needs.TTL && r.TTL != nil || needs.Protections
		w.plans = append(w.plans, plan{needs, floor, judgesTTL && w.Node.MayHoldFieldTTLs()})
		w.needed.Size = w.needed.Size || needs.Size
		w.needed.TTL = w.needed.TTL || needs.TTL
		w.needed.Frequency = w.needed.Frequency || needs.Frequency
	}
}
