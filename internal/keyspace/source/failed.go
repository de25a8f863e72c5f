package source

import (
	"context"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

// Failed returns a source that cannot be opened, for the report of a scan that err kept from starting.
func Failed(err error) Source { return failed{err} }

type failed struct{ err error }

func (f failed) Open(context.Context, Request) (*facts.Scope, error) { return &facts.Scope{}, f.err }
func (f failed) Read(context.Context, Needs, Visit) error            { return f.err }
func (failed) Close()                                                {}
