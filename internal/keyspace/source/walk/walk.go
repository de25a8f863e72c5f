// Package walk visits the keys of one server, page by page, and measures them with as few commands as
// their rules allow.
package walk

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"k8s.io/utils/clock"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

const (
	// Pages are measured side by side, so that the server has work while replies cross the network.
	measurers = 3
	// A suspect waits for no more pages than this.
	gatheredPages = 16
)

// Walker walks one server once.
type Walker struct {
	Node     *server.Node
	Database *facts.Database
	Rules    *match.Rules
	Needs    func(*match.Rule) facts.Needs
	// Clock dates the TTLs that are read.
	Clock clock.PassiveClock
	// Type, if set, leaves out keys of other types.
	Type string

	pages pageSizer
	// precise has room for one measurement of large collections at a time.
	precise *semaphore.Weighted
	blocked sync.Map // from a command's name to the server's refusal of it

	planned sync.Once
	plans   []plan // by rule
	needed  plan   // by any rule
}

type page struct {
	names []string
	count int64 // what SCAN was asked for
}

// Run calls visit with each page of measured keys, from several goroutines, until the walk ends or fails.
func (w *Walker) Run(ctx context.Context, visit func(context.Context, []facts.Key) error) error {
	w.planned.Do(w.plan)
	group, ctx := errgroup.WithContext(ctx)
	pages := make(chan page, 1)
	group.Go(func() error {
		defer close(pages)
		return w.list(ctx, pages)
	})
	for range measurers {
		group.Go(func() error { return w.measure(ctx, pages, visit) })
	}
	return group.Wait()
}

// measure visits most keys after one round trip. The suspects among them, which may be big or otherwise need
// several more, are gathered over a few pages and measured together.
func (w *Walker) measure(ctx context.Context, pages <-chan page, visit func(context.Context, []facts.Key) error) error {
	var keys, suspects []facts.Key
	gathered, nameBytes := 0, 0
	finishSuspects := func() error {
		if err := w.detailPass(ctx, suspects); err != nil {
			return err
		}
		err := visit(ctx, withoutGone(suspects))
		clear(suspects)
		suspects, gathered, nameBytes = suspects[:0], 0, 0
		return err
	}
	for p := range pages {
		keys = slices.Grow(keys[:0], len(p.names))[:len(p.names)]
		for i, name := range p.names {
			keys[i].Name, keys[i].Database, keys[i].Rule, keys[i].Type = name, w.Database, w.Rules.Match(name), w.Type
		}
		cost, err := w.firstPass(ctx, keys)
		if err != nil {
			return err
		}
		w.pages.measured(p.count, cost)
		first := w.moveSuspectsLast(keys)
		for i := first; i < len(keys); i++ {
			nameBytes += len(keys[i].Name)
		}
		suspects = append(suspects, keys[first:]...)
		if err := visit(ctx, withoutGone(keys[:first])); err != nil {
			return err
		}
		clear(keys)
		gathered++
		if gathered == gatheredPages || len(suspects) >= len(p.names)/2 || nameBytes >= pageBytes {
			if err := finishSuspects(); err != nil {
				return err
			}
		}
	}
	return finishSuspects()
}

// withoutGone removes the keys that vanished while they were measured, and does not keep the others' order.
func withoutGone(keys []facts.Key) []facts.Key {
	for i := len(keys) - 1; i >= 0; i-- {
		if last := len(keys) - 1; keys[i].Gone {
			keys[i], keys = keys[last], keys[:last]
		}
	}
	return keys
}
