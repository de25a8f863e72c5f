package keyspace

import (
	"context"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/walk"
)

// A key's due time is read twice, and network delay can put the readings on either side of a cliff's edge.
const cliffMargin = 250 * time.Millisecond

// walk calls visit with each page's keys that need a new TTL, and with all that must be known before they get one.
func (r *repairer) walk(ctx context.Context, visit func(context.Context, *server.Node, []fix) error) error {
	return r.group.Each(ctx, func(ctx context.Context, node *server.Node) error { return r.walkNode(ctx, node, visit) })
}

func (r *repairer) walkNode(ctx context.Context, node *server.Node, visit func(context.Context, *server.Node, []fix) error) error {
	lister := &walk.Walker{Node: node, Rules: r.rules, Needs: func(governing *rule.Rule) walk.Needs {
		counts := r.ttls.counts[governing.Index]
		return walk.Needs{TTL: governing.Repairs() && (counts.missing+counts.long > 0 || r.cliffs[governing] != nil)}
	}}
	inspector := &walk.Walker{Node: node, Rules: r.rules, Needs: func(*rule.Rule) walk.Needs {
		return walk.Needs{Size: true, Protections: true, Frequency: r.usesLFU(node)}
	}}
	return lister.Run(ctx, func(ctx context.Context, keys []rule.Key) error {
		seen := len(keys)
		keys = slices.DeleteFunc(keys, func(key rule.Key) bool { return key.Gone || key.TTLFault() == "" && r.cliffOf(&key) == nil })
		// Whether a key is slow to free does not depend on its own prefix's limits.
		for i := range keys {
			keys[i].Rule, keys[i].Type = r.rules.Default(), ""
		}
		if err := inspector.Measure(ctx, keys); err != nil {
			return err
		}
		for i := range keys {
			keys[i].Rule = r.rules.Match(keys[i].Name)
		}
		if err := r.recognise(ctx, keys, func(*rule.Key) bool { return true }); err != nil {
			return err
		}
		var fixes []fix
		for i := range keys {
			f := fix{key: &keys[i], cliff: r.cliffOf(&keys[i])}
			if !f.key.Gone && (f.cliff != nil || f.key.TTLFault() != "") {
				fixes = append(fixes, f)
			}
		}
		err := visit(ctx, node, fixes)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.advance(seen)
		return err
	})
}

func (r *repairer) cliffOf(key *rule.Key) *cliff {
	if key.ReadAt.IsZero() || key.TTLFault() != "" {
		return nil
	}
	for _, c := range r.cliffs[key.Rule] {
		if c.Holds(key.Due()) || c.Holds(key.Due().Add(cliffMargin)) || c.Holds(key.Due().Add(-cliffMargin)) {
			return c
		}
	}
	return nil
}
