// Package keyname builds the names of all keys that the workload packages write, so that no name which a
// caller gives to one package leads to a key of another.
//
// A key with braces is told apart by the text before its first one: "lock:", "queue:<kind>:", or text that
// ends in "lease:" or in ":draft:". Three kinds of key have no braces: a rate limit's count, a cached value
// and a Bloom filter. Value and IsCount keep the last two from the first, and AddCache and AddFilter keep them
// from each other.
package keyname

import (
	"regexp"
	"strings"
)

const (
	countPrefix = "rate:"
	// notACount ends a value's key that would otherwise be a count's. No id's text ends in it.
	notACount = "%"
)

var countForm = regexp.MustCompile(`^` + countPrefix + `[\w.-]+:`)

// Lock returns the key of a lock.
func Lock(name string) string { return "lock:{" + name + "}" }

// Fence returns the key that remembers the last token of the lock at the given key.
func Fence(lock string) string { return lock + ":fence" }

// Queue returns the key of a queue, with which its other keys start. The name holds no braces.
func Queue(kind, name string) string { return "queue:" + kind + ":{" + name + "}" }

// Count returns the key in which a rate limit counts a client, whose name must pass FitsCount.
func Count(rule, client string) string { return countPrefix + rule + ":" + client }

// FitsCount reports whether a client's name can be part of a key as it is.
func FitsCount(client string) bool {
	return !strings.ContainsAny(client, "{}") && !strings.HasSuffix(client, notACount)
}

// IsCount reports whether a key has the form of a rate limit's.
func IsCount(key string) bool {
	return strings.HasPrefix(key, countPrefix) && countForm.MatchString(key)
}

// Value returns the key of a cached value, given its id as ident.Format writes it.
func Value(prefix, id string) string {
	key := prefix + id
	if IsCount(key) {
		return key + notACount
	}
	return key
}

// ValueID is the inverse of Value. It reports false for a key that Value never returns.
func ValueID(prefix, key string) (string, bool) {
	id := strings.TrimSuffix(strings.TrimPrefix(key, prefix), notACount)
	return id, Value(prefix, id) == key
}

// Lease returns the key of the lease on loading the value at the given key, in that key's Cluster slot. It
// starts with the cache's prefix, so an ACL that allows the values allows their leases.
func Lease(prefix, value string) string { return prefix + "lease:{" + value + "}" }

// Leased is the inverse of Lease. It reports false for a key that Lease never returns.
func Leased(prefix, key string) (string, bool) {
	value := strings.TrimSuffix(strings.TrimPrefix(key, prefix+"lease:{"), "}")
	return value, Lease(prefix, value) == key
}

// Rebuild returns the two keys in which a Bloom filter is rebuilt, in the filter's Cluster slot.
func Rebuild(filter string) (draft, upload string) {
	draft = filter + ":draft:{" + filter + "}"
	return draft, draft + ":upload"
}
