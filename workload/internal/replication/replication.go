// Package replication reads the reply to INFO replication, by which a change of master is noticed.
package replication

import "strings"

// History returns the name of a server's history of writes, which a promotion or a restart changes. It is
// empty if the reply has none.
func History(info string) string {
	_, rest, _ := strings.Cut(info, "master_replid:")
	id, _, _ := strings.Cut(rest, "\r")
	return id
}

// IsReplica reports whether the server follows another.
func IsReplica(info string) bool { return strings.Contains(info, "role:slave") }
