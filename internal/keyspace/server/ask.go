package server

import (
	"context"
	"errors"
	"net"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// NewConnections is how many new connections in a row may be closed before a read fails.
const NewConnections = 3

// reconnecting runs a read, and runs it again while its connection turns out to be closed. Proxies close idle
// connections, and services those whose token has expired. Each attempt discards one, so the client's others are
// tried first.
func reconnecting(client *redis.Client, read func() error) error {
	err := read()
	if !anotherConnectionMayWork(client, err) {
		return err
	}
	for left := client.PoolStats().TotalConns + NewConnections; left > 0 && anotherConnectionMayWork(client, err); left-- {
		err = read()
	}
	return err
}

// anotherConnectionMayWork reports whether a connection was closed, or was refused a password that may have been
// replaced since it was read.
func anotherConnectionMayWork(client *redis.Client, err error) bool {
	return redisconn.Closed(err) || client.Options().CredentialsProvider != nil && redis.IsAuthError(err)
}

// Ask sends one command that is safe to repeat, outside the pace.
//
// The reply is decoded whatever its form. go-redis's typed commands stop at a null or an error inside a list, and
// take the rest of it for the next reply.
func (n *Node) Ask(ctx context.Context, args ...any) (any, error) { return ask(ctx, n.Reader, args...) }

func ask(ctx context.Context, client *redis.Client, args ...any) (reply any, err error) {
	err = reconnecting(client, func() error {
		reply, err = client.Do(ctx, args...).Result()
		return err
	})
	return reply, err
}

// Try is Ask for a command that a scan can do without. Its error is Fatal only if the server itself has failed.
func (n *Node) Try(ctx context.Context, args ...any) (any, error) {
	return n.TryOn(ctx, n.Reader, args...)
}

// TryOn is Try on a given client.
func (n *Node) TryOn(ctx context.Context, client *redis.Client, args ...any) (any, error) {
	reply, err := ask(ctx, client, args...)
	return reply, n.AsRefusal(ctx, err)
}

// AsRefusal turns an error that broke a connection into a refusal, if the server still answers on a new one.
func (n *Node) AsRefusal(ctx context.Context, err error) error {
	if !Fatal(err) || errors.As(err, new(redis.Error)) || errors.As(err, new(otherServer)) {
		return err
	}
	if _, err := n.Ask(ctx, "PING"); Fatal(err) {
		return err
	}
	switch network, isNetwork := errors.AsType[net.Error](err); {
	case redisconn.Closed(err):
		return Unreadable("the connection was closed in its place")
	case isNetwork && network.Timeout():
		return Unreadable("it did not come in time")
	}
	return Unreadable(keyname.Printable(err.Error()))
}

// As returns a reply as the type that it should have: string, int64 or []any. Any other reply is ErrUnknownForm.
func As[T any](reply any, err error) (T, error) {
	value, fits := reply.(T)
	if !fits && (err == nil || errors.Is(err, redis.Nil)) {
		err = ErrUnknownForm
	}
	return value, err
}

// Strings returns the elements of a list of strings, and whether the reply is one.
func Strings(reply any) ([]string, bool) {
	items, isList := reply.([]any)
	texts := make([]string, len(items))
	for i, item := range items {
		text, isText := item.(string)
		if !isText {
			return nil, false
		}
		texts[i] = text
	}
	return texts, isList
}

// Pairs reads a list of names and values, and leaves out the values of other types.
func Pairs[T any](reply any) map[string]T {
	items, _ := reply.([]any)
	values := map[string]T{}
	for i := 0; i+1 < len(items); i += 2 {
		name, isName := items[i].(string)
		if value, isValue := items[i+1].(T); isName && isValue {
			values[name] = value
		}
	}
	return values
}
