package source

import (
	"context"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/source/keysizes"
	"cacheguard.dev/cacheguard/internal/keyspace/source/traffic"
	"cacheguard.dev/cacheguard/internal/keyspace/source/walk"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/words"
)

// Walk returns a source of every key in the database that the settings name, on every master.
func Walk(settings redisconn.Settings) Live { return &masters{settings: settings} }

// WalkTypes is Walk for a partial scan, of only the keys of some types.
func WalkTypes(settings redisconn.Settings, types []string) Live {
	return &masters{settings: settings, scope: facts.Scope{Partial: true, Types: types}}
}

// masters walks the masters of one Redis side by side.
type masters struct {
	Request
	settings  redisconn.Settings
	scope     facts.Scope
	group     *server.Group
	databases map[*server.Node]*facts.Database
	libraries *libraries
}

func (m *masters) Open(ctx context.Context, request Request) (*facts.Scope, error) {
	group, err := server.Connect(ctx, m.settings)
	if err != nil {
		return &m.scope, err
	}
	m.Request, m.group, m.databases, m.libraries = request, group, map[*server.Node]*facts.Database{}, &libraries{group: group}
	m.scope.Covered = "Walked " + words.Plural(int64(len(group.Nodes)), "server") + " to the end."
	for _, node := range group.Nodes {
		m.databases[node] = &facts.Database{Shard: node.Shard, Index: node.Settings.Database}
		m.scope.Shards, m.scope.Databases = append(m.scope.Shards, node.Shard), append(m.scope.Databases, m.databases[node])
	}
	for _, step := range []func(context.Context) error{m.prepare, m.readAdvice, m.listCompanions, m.sampleTraffic} {
		if err := step(ctx); err != nil {
			return &m.scope, err
		}
	}
	return &m.scope, nil
}

func (m *masters) Close() {
	if m.group != nil {
		m.group.Close()
	}
}

func (m *masters) Node(db *facts.Database) *server.Node {
	return m.group.Nodes[slices.Index(m.scope.Databases, db)]
}

func (m *masters) prepare(ctx context.Context) error {
	return m.group.Each(ctx, func(ctx context.Context, node *server.Node) error {
		err := node.Prepare(ctx, m.Pacers, float64(max(m.Scan.MaxCPUPercent, 1))/100)
		m.databases[node].Keys = node.Keys
		// Read before the walk, so that a key which the walk misses still counts as growth.
		if err == nil && keysizes.CanWatch(m.Rules) {
			m.databases[node].Keysizes, err = keysizes.Read(ctx, node)
		}
		return err
	})
}

func (m *masters) readAdvice(ctx context.Context) error {
	if m.scope.Partial {
		return nil
	}
	return m.group.Each(ctx, func(ctx context.Context, node *server.Node) (err error) {
		node.SlowLog, err = readSlowLog(ctx, node, m.Scan.SlowCommand.Std(), m.SlowSince)
		if err == nil {
			node.Access, err = readAccess(ctx, node)
		}
		return err
	})
}

// listCompanions walks the names once more if a queue could be changed, and the keys that would give it away cannot
// be looked up.
func (m *masters) listCompanions(ctx context.Context) error {
	if !slices.ContainsFunc(m.Rules.All, (*match.Rule).SparesLiveState) {
		return nil
	}
	return m.libraries.listCompanionsIfDenied(ctx, func(visit Visit) error {
		m.Progress.Begin(progress.Listing, m.scope.Keys())
		return m.group.Each(ctx, func(ctx context.Context, node *server.Node) error {
			return m.walker(node, func(*match.Rule) facts.Needs { return facts.Needs{} }).Run(ctx, m.counting(visit))
		})
	})
}

// sampleTraffic comes before the walk, whose own commands would distort the sample. A partial scan needs it only to
// spare hot keys.
func (m *masters) sampleTraffic(ctx context.Context) error {
	if m.HotKeys == nil || m.scope.Partial && !slices.ContainsFunc(m.Rules.All, (*match.Rule).ChangesBigKeys) {
		return nil
	}
	m.Progress.Begin(progress.Sampling, 0)
	return m.group.Each(ctx, func(ctx context.Context, node *server.Node) error {
		db := m.databases[node]
		sample, err := traffic.Sample(ctx, node, *m.HotKeys)
		// HOTKEYS lists the keys of every database.
		if err == nil && sample.Source == v1alpha1.HotKeySourceHotkeys && len(db.Info.DatabasesBesides(db.Index)) > 0 {
			sample.Hot, err = m.dropAbsent(ctx, sample.Hot)
		}
		db.Traffic = sample
		return err
	})
}

func (m *masters) dropAbsent(ctx context.Context, hot []facts.HotKey) ([]facts.HotKey, error) {
	var names []string
	for _, key := range hot {
		names = append(names, key.Name)
	}
	types, err := m.group.TypesOf(ctx, names)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(hot, func(key facts.HotKey) bool { return types[key.Name].Val() == "none" }), nil
}

func (m *masters) Read(ctx context.Context, needs Needs, visit Visit) error {
	types, total := []string{""}, m.scope.Keys()
	if m.scope.Partial {
		types, total = m.scope.Types, 0
	}
	m.Progress.Begin(progress.Walking, total)
	var seen seenBigKeys
	err := m.group.Each(ctx, func(ctx context.Context, node *server.Node) error {
		for _, keyType := range types {
			walker := m.walker(node, func(r *match.Rule) facts.Needs { return needs(m.databases[node], r) })
			walker.Type = keyType
			err := walker.Run(ctx, m.counting(func(ctx context.Context, keys []facts.Key) error {
				keys = seen.dropRepeats(keys)
				if err := m.libraries.recognise(ctx, keys); err != nil {
					return err
				}
				return visit(ctx, keys)
			}))
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.group.Verify(ctx)
}

func (m *masters) Reread(ctx context.Context, needs func(*match.Rule) facts.Needs, wanted func(*facts.Key) bool, visit Visit) error {
	err := m.group.Each(ctx, func(ctx context.Context, node *server.Node) error {
		inspector := m.walker(node, func(*match.Rule) facts.Needs { return facts.Needs{Size: true, Protections: true} })
		return m.walker(node, needs).Run(ctx, m.counting(func(ctx context.Context, keys []facts.Key) error {
			keys, err := m.inspect(ctx, inspector, slices.DeleteFunc(keys, func(key facts.Key) bool { return !wanted(&key) }))
			if err != nil {
				return err
			}
			return visit(ctx, keys)
		}))
	})
	if err != nil {
		return err
	}
	return m.group.Verify(ctx)
}

// inspect measures what the protections need, and returns the keys that still exist.
func (m *masters) inspect(ctx context.Context, inspector *walk.Walker, keys []facts.Key) ([]facts.Key, error) {
	// Whether a key is slow to free does not depend on its own prefix's limits.
	for i := range keys {
		keys[i].Rule, keys[i].Type = m.Rules.Default(), ""
	}
	keys, err := inspector.Measure(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i := range keys {
		keys[i].Rule = m.Rules.Match(keys[i].Name)
	}
	return keys, m.libraries.recognise(ctx, keys)
}

func (m *masters) walker(node *server.Node, needs func(*match.Rule) facts.Needs) *walk.Walker {
	return &walk.Walker{Node: node, Database: m.databases[node], Rules: m.Rules, Needs: needs, Clock: m.Clock}
}

// counting returns a visit that also counts each batch as progress.
func (m *masters) counting(visit Visit) Visit {
	return func(ctx context.Context, keys []facts.Key) error {
		err := visit(ctx, keys)
		m.Progress.Advance(len(keys))
		return err
	}
}
