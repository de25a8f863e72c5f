package store

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// writeOutbox runs the named statement, which adds a row for each level's product or updates the one that it has.
// A change enters the outbox in the transaction that makes it, so no crash can leave one that Redis never hears of.
func writeOutbox(ctx context.Context, db executor, name string, levels []Level, pending bool) error {
	const width = 4
	args, now := make([]any, 0, width*len(levels)), time.Now().UnixMilli()
	for _, level := range levels {
		args = append(args, level.ProductID, level.Version, pending, now)
	}
	_, err := insertRows(ctx, db, name, width, args)
	return err
}

// Changes returns the present levels of up to limit products in the outbox, in order of id from after.
// Those that were delivered already are included only if replay is true.
func (s *Store) Changes(ctx context.Context, replay bool, after int64, limit int) ([]Level, error) {
	query := statement("outbox_pending")
	if replay {
		query = statement("outbox_all")
	}
	return list(ctx, s, "outbox", levelFields, query, after, limit)
}

// Delivered records that Redis has heard of these levels. A later change stays pending.
func (s *Store) Delivered(ctx context.Context, levels []Level) error {
	// Keep each product's latest level, in order of id, so that replicas cannot deadlock.
	levels = slices.SortedFunc(slices.Values(levels), func(a, b Level) int {
		return cmp.Or(cmp.Compare(a.ProductID, b.ProductID), cmp.Compare(b.Version, a.Version))
	})
	levels = slices.CompactFunc(levels, func(a, b Level) bool { return a.ProductID == b.ProductID })
	return s.writeStatement(ctx, "outbox_delivered", func(ctx context.Context) error {
		return writeOutbox(ctx, s.db, "outbox_delivered", levels, false)
	})
}

// ForgetChanges drops the delivered changes that were made before a time.
func (s *Store) ForgetChanges(ctx context.Context, before time.Time) error {
	return s.writeStatement(ctx, "outbox_forget", func(ctx context.Context) error {
		_, err := s.db.ExecContext(ctx, statement("outbox_forget"), before.UnixMilli())
		return err
	})
}
