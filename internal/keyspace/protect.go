package keyspace

import (
	"fmt"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// LiveStateSpared ends the message of a finding about a queue or a lock that an action left alone.
const LiveStateSpared = "queues and locks are changed only under allowLiveState"

var consumed = fate{v1alpha1.OutcomeSpared, "the stream has consumer groups: trim it instead"}

// protection returns why no action may change a key. Every action asks it: a TTL destroys a key as surely as an
// unlink does. What could not be checked protects the key as well.
func (s *scan) protection(node *server.Node, key *rule.Key) (fate, bool) {
	if node.Replica {
		s.changes.note(ReasonReadOnlyReplica, "The server is a replica, so nothing was changed: give the master's address to enforce.")
		return fate{v1alpha1.OutcomeReported, "not changed: the server is a replica"}, true
	}
	if guard := s.otherGuard(key.Name); guard != "" {
		s.changes.note(ReasonPrefixConflict, fmt.Sprintf("Keys under %s were not changed, because %s also governs them: "+
			"leave them to one guard.", s.name(key.Rule), guard))
		return fate{v1alpha1.OutcomeSpared, guard + " also governs this key"}, true
	}
	switch {
	case key.Type == "":
		return fate{v1alpha1.OutcomeSpared, fmt.Sprintf("it may be a queue or a lock: %v", key.LengthErr)}, true
	case key.Library != nil && key.Library.Live && !key.Rule.AllowLiveState:
		return fate{v1alpha1.OutcomeSpared, LiveStateSpared}, true
	case key.Groups > 0:
		return consumed, true
	case key.GroupsErr != nil:
		return fate{v1alpha1.OutcomeSpared, "the stream may have consumer groups: " + key.GroupsErr.Error()}, true
	case s.isHot(key):
		return fate{v1alpha1.OutcomeSpared, "the key is hot, and losing it would send its readers to the database"}, true
	case s.hot.doubt[node] != nil || key.FrequencyErr != nil:
		s.changes.note(ReasonHotKeysUnknown, "Keys were not changed, because they may be hot: mend the HotKeys check, or remove hotKeys from the spec.")
		return fate{v1alpha1.OutcomeSpared, "it may be hot, which could not be checked"}, true
	}
	return fate{}, false
}
