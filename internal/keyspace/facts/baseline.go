package facts

// Class is the keys of one type under one rule, which is given by its Index.
type Class struct {
	Rule int
	Type string
}

// Class returns the key's class.
func (k *Key) Class() Class { return Class{k.Rule.Index, k.Type} }

// Baseline is what a complete scan leaves for the partial scans that follow it, under the same rules.
type Baseline struct {
	// Keys is the size of the databases, and Judged counts the keys under each rule whose size was judged.
	Keys   int64
	Judged []int64
	// BigKeys counts those that remain.
	BigKeys map[Class]int64
	Hot     map[ID]bool
	// Keysizes holds the histograms of each shard that keeps them, by its ID.
	Keysizes map[string]map[string]Histogram
}
