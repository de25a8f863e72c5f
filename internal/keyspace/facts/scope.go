package facts

import "slices"

// Scope says what a source covers.
type Scope struct {
	Shards    []*Shard
	Databases []*Database
	// Partial is true if the source leaves out some of the databases' keys. Types then names the types that it covers whole.
	Partial bool
	Types   []string
	// Covered is a sentence for the report of a scan that has read all of it.
	Covered string
}

// Keys returns the size of the databases.
func (s *Scope) Keys() (keys int64) {
	for _, db := range s.Databases {
		keys += db.Keys
	}
	return keys
}

// Indexes returns the numbers of the databases, in order.
func (s *Scope) Indexes() (indexes []int) {
	for _, db := range s.Databases {
		indexes = append(indexes, db.Index)
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// Database is the part of one logical database that one shard holds.
type Database struct {
	*Shard
	Index int
	// Keys is its size, or 0 if that is not known.
	Keys    int64
	Traffic Traffic
	// Keysizes counts its keys by type and length, from before they were read. It is nil if the server keeps no count.
	Keysizes map[string]Histogram
}

// MayHoldFieldTTLs reports whether some hash in the database may have a field with a TTL.
func (d *Database) MayHoldFieldTTLs() bool {
	if !d.Known || !d.Info.ListsDatabases() {
		return d.FieldTTLs
	}
	return d.Info.Database(d.Index).HashesWithFieldTTLs > 0
}

// Effects is what a scan's changes did to the facts that were read before them.
type Effects struct {
	Deleted []*Key
	// Evictable is how much more memory each shard has in keys with a TTL.
	Evictable map[*Shard]int64
}
