package walk

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// list sends every page of names. It keeps to one connection, so that it knows when that is lost: a cursor means
// nothing to a server that has restarted. A page that is too large is asked for again, smaller.
func (w *Walker) list(ctx context.Context, pages chan<- page) error {
	conn := w.Node.Reader.Conn()
	defer func() { conn.Close() }()
	seen, check := newRecent(), newCursorCheck(w.Node)
	for cursor, closures := firstCursor, 0; ; {
		count := w.pages.next(w.Node)
		names, next, err := w.scan(ctx, conn, cursor, count, check.likeRedis())
		switch {
		case redisconn.Closed(err) && closures < server.NewConnections:
			closures++
			conn.Close()
			if conn, err = w.Node.Reconnect(ctx); err != nil {
				return err
			}
			continue
		case redisconn.Closed(err):
			return errors.New("it answers, but closes the connection at SCAN, as some proxies do: scan each server behind it")
		case redisconn.ReplyTooLarge(err) && count > 1:
			conn.Close()
			conn = w.Node.Reader.Conn()
			w.pages.overflowed()
			continue
		case redisconn.ReplyTooLarge(err):
			return fmt.Errorf("a key's name is too long for SCAN to list it: %w", err)
		case err != nil:
			return err
		}
		listed := len(names)
		names = seen.fresh(names)
		if len(names) > 0 {
			select {
			case pages <- page{names, count}:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if next == firstCursor {
			return nil
		}
		if err := check.advance(ctx, cursorNumber(next), count, listed); err != nil {
			return err
		}
		cursor, closures = next, 0
	}
}

// scan returns one page of names, and the next cursor.
func (w *Walker) scan(ctx context.Context, conn *redis.Conn, cursor string, count int64, likeRedis bool) ([]string, string, error) {
	args := []any{"scan", cursor, "count", count}
	if w.Type != "" {
		args = append(args, "type", w.Type)
	}
	var command redis.Cmder = redis.NewCmd(ctx, args...)
	if likeRedis {
		command = redis.NewScanCmd(ctx, nil, args...) // It decodes names faster, but only a cursor of 64 bits.
	}
	cost, err := w.Node.ReadOn(ctx, conn, []redis.Cmder{command})
	if err != nil {
		return nil, "", err
	}
	names, next, err := readPage(command)
	if errors.Is(err, server.ErrUnknownForm) || errors.Is(err, redis.Nil) {
		return nil, "", fmt.Errorf("%w: check that no proxy alters it", server.Refusal("SCAN", server.ErrUnknownForm))
	} else if err != nil {
		return nil, "", fmt.Errorf("%w: allow it for this user", server.Refusal("SCAN", err))
	}
	w.pages.listed(count, cost, names)
	return names, next, nil
}

// recent remembers the last page or two of names. SCAN repeats keys when the server's table shrinks, and
// those are the keys just behind the cursor, so this drops repeats without remembering every key. It keeps
// 64-bit hashes, since a name can take megabytes.
type recent struct{ newer, older map[facts.ID]struct{} }

func newRecent() *recent {
	return &recent{newer: map[facts.ID]struct{}{}, older: map[facts.ID]struct{}{}}
}

// fresh removes the names that were seen lately.
func (r *recent) fresh(names []string) []string {
	fresh := names[:0]
	for _, name := range names {
		hash := facts.HashName(name)
		if _, repeated := r.older[hash]; repeated {
			continue
		}
		before := len(r.newer)
		r.newer[hash] = struct{}{}
		if len(r.newer) > before {
			fresh = append(fresh, name)
		}
	}
	if len(r.newer) >= smallestPage {
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	return fresh
}
