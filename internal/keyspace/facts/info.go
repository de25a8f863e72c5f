package facts

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Info holds the fields of an INFO reply, and its headings.
type Info map[string]string

// maxInfo is room for the fields of a server with thousands of databases.
const maxInfo = 256 << 10

// ParseInfo reads an INFO reply. It skips what it does not understand, and whatever follows the first 256 KiB:
// the fields are kept for a whole scan, and take several times the memory of their text.
func ParseInfo(reply string) Info {
	if len(reply) > maxInfo {
		reply = strings.Clone(reply[:strings.LastIndexByte(reply[:maxInfo], '\n')+1])
	}
	info := Info{}
	for line := range strings.Lines(reply) {
		if name, value, isField := strings.Cut(strings.TrimSpace(line), ":"); isField || strings.HasPrefix(name, "#") {
			info[name] = value
		}
	}
	return info
}

// ListsDatabases reports whether the reply has a keyspace section, so that a database which it leaves out is empty.
func (i Info) ListsDatabases() bool {
	_, headed := i["# Keyspace"]
	return headed || len(i.Databases()) > 0
}

// Int returns a field as a number, or 0.
func (i Info) Int(name string) int64 { return number(i[name]) }

// MainThreadCPU returns the processor time that the main thread has used, or 0.
func (i Info) MainThreadCPU() time.Duration {
	system, _ := time.ParseDuration(i["used_cpu_sys_main_thread"] + "s")
	user, _ := time.ParseDuration(i["used_cpu_user_main_thread"] + "s")
	return system + user
}

// DatabaseCounts describes a logical database that holds keys.
type DatabaseCounts struct {
	Index         int
	Keys, Expires int64
	// HashesWithFieldTTLs counts the hashes in which some field has a TTL.
	HashesWithFieldTTLs int64
}

// Databases returns the keyspace section, in order.
func (i Info) Databases() []DatabaseCounts {
	var databases []DatabaseCounts
	for name := range i {
		if index, err := strconv.Atoi(strings.TrimPrefix(name, "db")); err == nil && strings.HasPrefix(name, "db") {
			databases = append(databases, i.Database(index))
		}
	}
	slices.SortFunc(databases, func(a, b DatabaseCounts) int { return a.Index - b.Index })
	return databases
}

// DatabasesBesides returns those that hold keys, other than the given ones.
func (i Info) DatabasesBesides(indexes ...int) []DatabaseCounts {
	return slices.DeleteFunc(i.Databases(), func(db DatabaseCounts) bool { return db.Keys == 0 || slices.Contains(indexes, db.Index) })
}

// Database returns one database's line of the keyspace section.
func (i Info) Database(index int) DatabaseCounts {
	counts := pairs(i["db"+strconv.Itoa(index)])
	return DatabaseCounts{
		Index: index, Keys: number(counts["keys"]), Expires: number(counts["expires"]),
		HashesWithFieldTTLs: number(counts["subexpiry"]) + number(counts["keys_with_volatile_items"]),
	}
}

// Histogram counts keys by length: bucket n holds those whose length takes n bits.
type Histogram [65]int64

// Bucket returns the bucket that holds a length.
func Bucket(length int64) int { return bits.Len64(uint64(length)) }

var histogramFields = map[string]string{
	"string": "strings_sizes", "list": "lists_items", "set": "sets_items", "zset": "zsets_items", "hash": "hashes_items",
}

// HasKeysizes reports whether the reply has a histogram of any database.
func (i Info) HasKeysizes() bool {
	for name := range i {
		if strings.Contains(name, "_distrib_") {
			return true
		}
	}
	return false
}

// Keysizes returns the histograms of one database from the keysizes section, by type of key.
func (i Info) Keysizes(database int) map[string]Histogram {
	histograms := map[string]Histogram{}
	for keyType, field := range histogramFields {
		var histogram Histogram
		for label, count := range pairs(i[fmt.Sprintf("db%d_distrib_%s", database, field)]) {
			digits := strings.TrimRight(label, "KMGTPE")
			length := number(digits)
			if digits != label {
				length <<= 10 * (1 + strings.IndexByte("KMGTPE", label[len(digits)]))
			}
			histogram[Bucket(length)] += number(count)
		}
		histograms[keyType] = histogram
	}
	return histograms
}

// pairs reads "a=1,b=2".
func pairs(text string) map[string]string {
	values := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			values[name] = value
		}
	}
	return values
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
