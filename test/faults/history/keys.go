package history

import "fmt"

func (h *History) checkKeys() (broken []string) {
	evicted, logged := map[string]bool{}, map[string]bool{}
	for _, change := range h.KeyChanges {
		evicted[change.Key] = evicted[change.Key] || change.Event == Evicted
	}
	for _, key := range h.Logged {
		logged[key] = true
	}
	for _, change := range h.KeyChanges {
		switch {
		case change.Event == Evicted, change.Event == Deleted && evicted[change.Key]: // A replica calls an eviction a deletion.
		case change.Event != h.Allowed[change.Key]:
			broken = append(broken, fmt.Sprintf("keys: the policy does not allow %q on %s", change.Event, change.Key))
		case !logged[change.Key]:
			broken = append(broken, fmt.Sprintf("keys: %s was changed, and no log says so", change.Key))
		}
	}
	return broken
}
