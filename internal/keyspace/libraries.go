package keyspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/livestate"
	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
	"cacheguard.dev/cacheguard/internal/keyspace/walk"
)

// maxCompanions bounds the names that listCompanions keeps.
const maxCompanions = 200_000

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
	exists, err := s.lookUpCompanions(ctx, companions)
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

func (s *scan) lookUpCompanions(ctx context.Context, names []string) (existence, error) {
	if s.companions != nil {
		return func(name string) (bool, error) { return s.companions[tally.IDOf(name)], nil }, nil
	}
	types, err := s.typesOf(ctx, names)
	return func(name string) (bool, error) {
		keyType, err := types[name].Result()
		if err != nil {
			return false, server.Refusal("TYPE", err)
		}
		return keyType != "none", nil
	}, err
}

// listCompanions notes the names that may be companions, if the ACL user has key patterns and so may not look
// them up. SCAN lists every key whatever those patterns.
func (s *scan) listCompanions(ctx context.Context) error {
	if !slices.ContainsFunc(s.rules.All, (*rule.Rule).SparesLiveState) {
		return nil
	}
	const anyCompanion = "_kombu.binding.celery"
	types, err := s.typesOf(ctx, []string{anyCompanion})
	if err != nil {
		return s.group.Owner(anyCompanion).Explain(ctx, err)
	}
	if refusal := types[anyCompanion].Err(); refusal == nil || !server.KeyDenied(refusal) {
		return nil
	}
	s.begin(PhaseListing, s.databaseSize())
	found := map[tally.ID]bool{}
	err = s.group.Each(ctx, func(ctx context.Context, node *server.Node) error {
		lister := &walk.Walker{Node: node, Rules: s.rules, Needs: func(*rule.Rule) walk.Needs { return walk.Needs{} }}
		return lister.Run(ctx, func(_ context.Context, keys []rule.Key) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			for i := range keys {
				if len(found) <= maxCompanions && livestate.MayBeCompanion(keys[i].Name) {
					found[tally.IDOf(keys[i].Name)] = true
				}
			}
			s.advance(len(keys))
			return nil
		})
	})
	if len(found) <= maxCompanions {
		s.companions = found
	}
	return err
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
// not tell of may exist, so with cautious a queue or a lock that depends on it is taken for one.
func firstThatHolds(matches []livestate.Match, exists existence, cautious bool) *rule.Library {
	for _, match := range matches {
		holds := len(match.Companions) == 0
		var doubt error
		for _, name := range match.Companions {
			found, err := exists(name)
			holds, doubt = holds || found, cmp.Or(doubt, err)
		}
		switch {
		case holds:
			return &rule.Library{Match: match}
		case doubt != nil && match.Live && cautious:
			return &rule.Library{Match: match, Doubt: fmt.Errorf("a key that would tell could not be looked up: %w", doubt)}
		}
	}
	return nil
}
