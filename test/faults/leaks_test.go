package faults_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/test/faults/history"
	"cacheguard.dev/cacheguard/test/fixture"
)

// resources say how far each may stay above its level. A mall's pool keeps the connections that a burst opened,
// and a slow machine makes larger bursts, so what the idle ones take is left out. A leaked one is never idle.
var resources = map[string]struct{ slack, perIdleConnection float64 }{
	"go_goroutines":         {20, 0},
	"process_open_fds":      {20, 1},
	"go_gc_heap_live_bytes": {4 << 20, 64 << 10},
}

// settleWithin lets the database's idle connections close, which takes a minute.
const settleWithin = time.Minute + fixture.Patience

type gauge struct{ process, resource string }

// restingLevels measures each mall, and whichever manager leads.
func (w *world) restingLevels(when string) map[gauge]float64 {
	w.shop.http.CloseIdleConnections()
	levels := map[gauge]float64{}
	measure := func(name string, p *process) error {
		// The live heap is that of the last collection, which in a quiet process may date from its start.
		if err := p.collectGarbage(when); err != nil {
			return err
		}
		values, err := p.scrape()
		if err != nil {
			return err
		}
		for resource, r := range resources {
			if values[resource] == 0 {
				return fmt.Errorf("%s has no metric %s", p.name, resource)
			}
			levels[gauge{name, resource}] = values[resource] - r.perIdleConnection*values["cacheguard_mall_redis_idle_connections"]
		}
		return nil
	}
	for _, mall := range w.shop.malls {
		fixture.Check(w.t, measure(mall.name, mall))
	}
	fixture.Await(w.t, "the leader's levels", func() error { return measure("the leading manager", w.operators.awaitLeader()) })
	return levels
}

// awaitLevels records the lowest level that each process reaches, as a scan or a request may be under way.
func (w *world) awaitLevels(before map[gauge]float64) {
	lowest := map[gauge]history.Level{}
	for end := time.Now().Add(settleWithin); ; w.wait(time.Second) {
		for g, value := range w.restingLevels("after") {
			if level, seen := lowest[g]; !seen || value < level.After {
				lowest[g] = history.Level{Process: g.process, Resource: g.resource, Before: before[g], After: value, Slack: resources[g.resource].slack}
			}
		}
		w.Levels = slices.Collect(maps.Values(lowest))
		if !slices.ContainsFunc(w.Levels, history.Level.Leaked) || time.Now().After(end) {
			break
		}
	}
	rises := map[string][]int{}
	for _, level := range w.Levels {
		rises[level.Resource] = append(rises[level.Resource], int(level.After-level.Before))
	}
	w.t.Logf("The processes' levels rose by %v", rises)
}
