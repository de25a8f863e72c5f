package source

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/facts/livestate"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// maxCompanions bounds the names that libraries keeps.
const maxCompanions = 200_000

// libraries recognises the keys that known client libraries wrote. Some are known only by a companion: another key
// that must also exist.
type libraries struct {
	group *server.Group
	// companions holds every name that may be one, if they cannot be looked up.
	companions map[facts.ID]bool
}

// recognise sets Library on the keys that it knows, among those that are big or may be changed.
func (l *libraries) recognise(ctx context.Context, keys []facts.Key) error {
	matches := map[*facts.Key][]livestate.Match{}
	var companions []string
	for i := range keys {
		key := &keys[i]
		key.LibraryChecked = key.MeasuredForChange || key.Big()
		if !key.LibraryChecked {
			continue
		}
		for _, possible := range livestate.Matches(key.Name, key.Type) {
			matches[key], companions = append(matches[key], possible), append(companions, possible.Companions...)
		}
	}
	if len(matches) == 0 {
		return nil
	}
	exists, err := l.lookUp(ctx, companions)
	if err != nil {
		return err
	}
	for key, possible := range matches {
		key.Library = firstThatHolds(possible, exists, key.Rule.SparesLiveState())
	}
	return nil
}

// existence tells whether there is a key of a name, or why that is not known.
type existence func(name string) (bool, error)

func (l *libraries) lookUp(ctx context.Context, names []string) (existence, error) {
	if l.companions != nil {
		return func(name string) (bool, error) { return l.companions[facts.HashName(name)], nil }, nil
	}
	types, err := l.group.TypesOf(ctx, names)
	return func(name string) (bool, error) {
		keyType, err := types[name].Result()
		if err != nil {
			return false, server.Refusal("TYPE", err)
		}
		return keyType != "none", nil
	}, err
}

// listCompanionsIfDenied notes the names that may be companions, if the ACL user has key patterns and so may not look
// them up. SCAN lists every key whatever those patterns.
func (l *libraries) listCompanionsIfDenied(ctx context.Context, listNames func(Visit) error) error {
	const anyCompanion = "_kombu.binding.celery"
	types, err := l.group.TypesOf(ctx, []string{anyCompanion})
	if err != nil {
		return l.group.Owner(anyCompanion).Explain(ctx, err)
	}
	if refusal := types[anyCompanion].Err(); refusal == nil || !server.KeyDenied(refusal) {
		return nil
	}
	var mu sync.Mutex
	found := map[facts.ID]bool{}
	err = listNames(func(_ context.Context, keys []facts.Key) error {
		mu.Lock()
		defer mu.Unlock()
		for i := range keys {
			if len(found) <= maxCompanions && livestate.MayBeCompanion(keys[i].Name) {
				found[facts.HashName(keys[i].Name)] = true
			}
		}
		return nil
	})
	if len(found) <= maxCompanions {
		l.companions = found
	}
	return err
}

// firstThatHolds returns the first match that needs no companion or has one. A companion that the server would
// not tell of may exist, so with cautious a queue or a lock that depends on it is taken for one.
func firstThatHolds(matches []livestate.Match, exists existence, cautious bool) *facts.Library {
	for _, possible := range matches {
		holds := len(possible.Companions) == 0
		var lookUpErr error
		for _, name := range possible.Companions {
			found, err := exists(name)
			holds, lookUpErr = holds || found, cmp.Or(lookUpErr, err)
		}
		switch {
		case holds:
			return &facts.Library{Match: possible}
		case lookUpErr != nil && possible.Live && cautious:
			return &facts.Library{Match: possible, Unconfirmed: fmt.Errorf("a key that would tell could not be looked up: %w", lookUpErr)}
		}
	}
	return nil
}
