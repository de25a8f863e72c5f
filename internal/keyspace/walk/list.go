package walk

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/tally"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// list sends every page of names. It keeps to one connection, which fails for good if it breaks: a cursor
// means nothing to a server that has restarted. Only a page that is too large is asked for again, smaller.
func (w *Walker) list(ctx context.Context, pages chan<- page) error {
	conn := w.Node.Reader.Conn()
	defer func() { conn.Close() }()
	seen, check := newRecent(), newCursorCheck(w.Node)
	for cursor := uint64(0); ; {
		count := w.pages.next(w.Node)
		names, next, err := w.scan(ctx, conn, cursor, count)
		switch {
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
		if names = seen.fresh(names); len(names) > 0 {
			select {
			case pages <- page{names, count}:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if next == 0 {
			return nil
		}
		if err := check.advance(ctx, next, count, listed); err != nil {
			return err
		}
		cursor = next
	}
}

// scan returns one page of names, and the next cursor.
func (w *Walker) scan(ctx context.Context, conn *redis.Conn, cursor uint64, count int64) ([]string, uint64, error) {
	args := []any{"scan", cursor, "count", count}
	if w.Type != "" {
		args = append(args, "type", w.Type)
	}
	command := redis.NewScanCmd(ctx, nil, args...)
	cost, err := w.Node.ReadOn(ctx, conn, []redis.Cmder{command})
	if err != nil {
		return nil, 0, err
	}
	names, next, err := command.Result()
	if server.Refused(err) {
		return nil, 0, fmt.Errorf("%w: allow it for this user", server.Refusal("SCAN", err))
	} else if err != nil {
		return nil, 0, err
	}
	w.pages.listed(count, cost, names)
	return names, next, nil
}

// recent remembers the last page or two of names. SCAN repeats keys when the server's table shrinks, and
// those are the keys just behind the cursor, so this drops repeats without remembering every key. It keeps
// 64-bit hashes, since a name can take megabytes.
type recent struct{ newer, older map[tally.ID]struct{} }

func newRecent() *recent {
	return &recent{newer: map[tally.ID]struct{}{}, older: map[tally.ID]struct{}{}}
}

// fresh removes the names that were seen lately.
func (r *recent) fresh(names []string) []string {
	fresh := names[:0]
	for _, name := range names {
		hash := tally.IDOf(name)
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
