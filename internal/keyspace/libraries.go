package keyspace

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/livestate"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// recognise sets Library on those of the wanted keys that a known client library wrote.
func (s *scan) recognise(ctx context.Context, keys []rule.Key, wanted func(*rule.Key) bool) error {
	matches := map[*rule.Key][]livestate.Match{}
	var companions []string
	for i := range keys {
		if key := &keys[i]; key.Type != "" && !key.Gone && wanted(key) {
			matches[key] = livestate.Matches(key.Name, key.Type)
			for _, match := range matches[key] {
				companions = append(companions, match.Companions...)
			}
		}
	}
	if len(matches) == 0 {
		return nil
	}
	types, err := s.typesOf(ctx, companions)
	if err != nil {
		return err
	}
	for key, possible := range matches {
		key.Library = firstThatHolds(possible, types)
	}
	return nil
}

// typesOf asks for the type of each name, on the node that would hold it.
func (s *scan) typesOf(ctx context.Context, names []string) (map[string]*redis.StatusCmd, error) {
	types, byNode := map[string]*redis.StatusCmd{}, map[*server.Node][]redis.Cmder{}
	for _, name := range names {
		if types[name] == nil {
			node := s.group.Owner(name)
			types[name] = redis.NewStatusCmd(ctx, "TYPE", name)
			byNode[node] = append(byNode[node], types[name])
		}
	}
	for node, commands := range byNode {
		if _, err := node.Read(ctx, commands); err != nil {
			return nil, err
		}
	}
	return types, nil
}

// firstThatHolds returns the first match that needs no companion or has one. A companion that the server would
// not tell of may exist, so a queue or a lock that depends on it is taken for one.
func firstThatHolds(matches []livestate.Match, types map[string]*redis.StatusCmd) *rule.Library {
	for _, match := range matches {
		holds := len(match.Companions) == 0
		var doubt error
		for _, name := range match.Companions {
			keyType, err := types[name].Result()
			if err != nil {
				doubt = fmt.Errorf("a key that would tell could not be looked up: %w", server.Refusal("TYPE", err))
			}
			holds = holds || err == nil && keyType != "none"
		}
		switch {
		case holds:
			return &rule.Library{Match: match}
		case doubt != nil && match.Live:
			return &rule.Library{Match: match, Doubt: doubt}
		}
	}
	return nil
}
