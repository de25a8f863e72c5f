// Package facts describes what a source has learnt of servers and keys, and answers the questions about one key that
// several stages ask, such as whether it is big. It does no I/O.
package facts

import (
	"hash/maphash"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/facts/livestate"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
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

// Key is what was measured of one key. Only what its rule needs is measured.
type Key struct {
	Name     string
	Database *Database
	Rule     *match.Rule
	// Gone is true if the key vanished or changed its type while it was measured. A source does not pass it on.
	Gone bool
	// Untrusted is true if Bytes comes from an engine or a module that is not known, and so proves nothing.
	Untrusted bool
	// FieldsWithTTL and FieldsWithoutTTL are true if such a field was seen in a hash that has no TTL of its own.
	FieldsWithTTL, FieldsWithoutTTL bool
	// MeasuredForChange is true if all that Needs.Protections asks was asked, and LibraryChecked if Library was looked
	// for. No key is changed without both.
	MeasuredForChange, LibraryChecked bool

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
	// Unconfirmed is why the key may be something else.
	Unconfirmed error
}

// Needs says what to measure of the keys under one rule.
type Needs struct {
	Size, TTL bool
	// Protections asks what must be known before any change: the key's type, a stream's consumer groups, and the TTLs
	// of a hash's fields. Of a big key whose rule changes big keys, the first two are always asked.
	Protections bool
}

// With returns what either needs.
func (n Needs) With(other Needs) Needs {
	return Needs{Size: n.Size || other.Size, TTL: n.TTL || other.TTL, Protections: n.Protections || other.Protections}
}

// ID stands for a key or a name, which can be too long to keep. It holds only within one process.
type ID uint64

var seed = maphash.MakeSeed()

// HashName returns the ID of a name, whatever its database.
func HashName(name string) ID { return ID(maphash.String(seed, name)) }

// ID tells the key from every other. The shard adds nothing, since only one holds a given name.
func (k *Key) ID() ID { return HashName(k.Name) + ID(k.Database.Index) }

// Elements returns how many elements a collection holds, and 0 for a string.
func (k *Key) Elements() int64 {
	if k.Type == String {
		return 0
	}
	return k.Length
}
