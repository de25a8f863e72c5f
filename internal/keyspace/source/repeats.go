package source

import (
	"sync"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

// maxSeenBigKeys bounds the memory of seenBigKeys.
const maxSeenBigKeys = 10_000

// seenBigKeys remembers the first big keys of a walk. The walk drops the names that SCAN repeats within a page or two;
// this drops a big key that comes again much later, which would count twice towards the typo guard.
type seenBigKeys struct {
	mu  sync.Mutex
	ids map[facts.ID]bool
}

// dropRepeats returns a batch without such keys, in any order.
func (s *seenBigKeys) dropRepeats(keys []facts.Key) []facts.Key {
	for i := len(keys) - 1; i >= 0; i-- {
		if !keys[i].Big() {
			continue
		}
		repeated := s.add(keys[i].ID())
		if last := len(keys) - 1; repeated {
			keys[i], keys = keys[last], keys[:last]
		}
	}
	return keys
}

func (s *seenBigKeys) add(id facts.ID) (repeated bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ids == nil {
		s.ids = map[facts.ID]bool{}
	}
	repeated = s.ids[id]
	if len(s.ids) < maxSeenBigKeys {
		s.ids[id] = true
	}
	return repeated
}
