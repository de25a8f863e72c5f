// Package walk visits the keys of one server, page by page, and measures them with as few commands as
// their rules allow.
package walk

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/internal/keyspace/rule"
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
	Node  *server.Node
	Rules *rule.Book
	Needs func(*rule.Rule) Needs
	// Type, if set, leaves out keys of other types.
	Type string

	pages   pageSizer
	closer  sync.Mutex // held while large collections are measured
	blocked sync.Map   // from a command's name to the server's refusal of it

	planned sync.Once
	plans   []plan // by rule
	needed  Needs  // by any rule
}

type page struct {
	names []string
	count int64 // what SCAN was asked for
}

// Run calls visit with each page of measured keys, from several goroutines, until the walk ends or fails.
func (w *Walker) Run(ctx context.Context, visit func(context.Context, []rule.Key) error) error {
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

// measure visits most keys after one round trip. The suspects among them need several more, so those of a
// few pages are examined together.
func (w *Walker) measure(ctx context.Context, pages <-chan page, visit func(context.Context, []rule.Key) error) error {
	var keys, suspects []rule.Key
	gathered, nameBytes := 0, 0
	conclude := func() error {
		if err := w.examine(ctx, suspects); err != nil {
			return err
		}
		err := visit(ctx, suspects)
		clear(suspects)
		suspects, gathered, nameBytes = suspects[:0], 0, 0
		return err
	}
	for p := range pages {
		keys = slices.Grow(keys[:0], len(p.names))[:len(p.names)]
		for i, name := range p.names {
			keys[i].Name, keys[i].Rule, keys[i].Type = name, w.Rules.Match(name), w.Type
		}
		cost, err := w.survey(ctx, keys)
		if err != nil {
			return err
		}
		w.pages.measured(p.count, cost)
		for i := len(keys) - 1; i >= 0; i-- {
			if last := len(keys) - 1; w.suspect(&keys[i]) {
				suspects = append(suspects, keys[i])
				nameBytes += len(keys[i].Name)
				keys[i], keys = keys[last], keys[:last]
			}
		}
		if err := visit(ctx, keys); err != nil {
			return err
		}
		clear(keys[:len(p.names)])
		gathered++
		if gathered == gatheredPages || len(suspects) >= len(p.names)/2 || nameBytes >= pageBytes {
			if err := conclude(); err != nil {
				return err
			}
		}
	}
	return conclude()
}
