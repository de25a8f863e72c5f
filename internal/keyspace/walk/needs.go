package walk

// Needs says what to measure of a key.
type Needs struct{ Size, TTL, Frequency bool }

// plan is what is worked out once for a rule, and not for each of its keys.
type plan struct {
	Needs
	floor int64
}

func (w *Walker) plan() {
	for _, r := range w.Rules.All {
		needs := w.Needs(r)
		w.plans = append(w.plans, plan{needs, r.Floor(w.Node.ListsMayBeCompressed)})
		w.needed = Needs{w.needed.Size || needs.Size, w.needed.TTL || needs.TTL, w.needed.Frequency || needs.Frequency}
	}
}
