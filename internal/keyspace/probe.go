package keyspace

import (
	"context"
	"errors"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// Server identifies a master, or the replica that was asked for.
type Server = facts.Identity

// IsRunID reports whether an id is one that a server has to itself, as a Server's ID is unless it is an address.
func IsRunID(id string) bool { return server.IsRunID(id) }

// Probe checks that every master answers and accepts the credentials, and identifies each.
func Probe(ctx context.Context, settings redisconn.Settings) ([]Server, error) {
	group, err := server.Connect(ctx, settings, server.Light)
	if err != nil {
		return nil, err
	}
	defer group.Close()
	return group.Identities(), nil
}

// Cause is the kind of a failure to reach Redis, in a form that suits a condition's reason.
type Cause string

// The causes.
const (
	CauseAuth        Cause = "AuthenticationFailed"
	CauseTLS         Cause = "TLSFailed"
	CauseUnreachable Cause = "Unreachable"
)

// CauseOf classifies an error from Probe or Scan.
func CauseOf(err error) Cause {
	switch {
	case errors.Is(err, redisconn.ErrCredentials):
		return CauseAuth
	case errors.Is(err, redisconn.ErrTLS):
		return CauseTLS
	}
	return CauseUnreachable
}
