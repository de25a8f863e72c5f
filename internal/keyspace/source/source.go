// Package source yields facts about keys, in batches, and says what it covered. It judges nothing.
package source

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
)

// Source is where one scan's facts come from.
type Source interface {
	// Open learns what there is to read. With an error, the scope holds what was learnt so far.
	Open(context.Context, Request) (*facts.Scope, error)
	// Read measures every key in the scope as far as needed. It returns nil only if it has covered them all.
	Read(ctx context.Context, needs Needs, visit Visit) error
	// Close may be called whether or not Open succeeded.
	Close()
}

// Live is a source that reads from servers. Only its facts can justify a change.
type Live interface {
	Source
	// Node returns the server that holds a database.
	Node(*facts.Database) *server.Node
	// Reread reads the keys again, and visits those that are wanted with all that must be known before a change.
	Reread(ctx context.Context, needs func(*match.Rule) facts.Needs, wanted func(*facts.Key) bool, visit Visit) error
	// Refresh brings the facts about shards and databases up to date after changes.
	Refresh(context.Context, facts.Effects) error
}

// Needs says what to measure of the keys under a rule.
type Needs = func(*facts.Database, *match.Rule) facts.Needs

// Visit takes a batch of keys from one database, which it may not keep. It may be called from several goroutines.
type Visit = func(context.Context, []facts.Key) error

// Request is what a source is given.
type Request struct {
	*match.Policy
	Clock    clock.PassiveClock
	Progress *progress.Tracker
	// Pacers holds the pace of each server.
	Pacers *pace.Set
	// SlowSince leaves out the slow commands that ran before it.
	SlowSince time.Time
}
