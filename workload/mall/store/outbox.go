package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"
)

// noteChanges puts changes in the outbox. They commit together with it, so no crash can leave a change that
// Redis never hears of.
func noteChanges(ctx context.Context, tx *sql.Tx, levels ...Level) error {
	return writeOutbox(ctx, tx, levels, true, "version = excluded.version, pending = TRUE, changed_at = excluded.changed_at")
}

// writeOutbox adds a row for each level's product, or updates the one that it has. Unlike an UPDATE, an
// INSERT locks its rows in the order given.
func writeOutbox(ctx context.Context, db executor, levels []Level, pending bool, update string) error {
	const width = 4
	args, now := make([]any, 0, width*len(levels)), time.Now().UnixMilli()
	for _, level := range levels {
		args = append(args, level.ProductID, level.Version, pending, now)
	}
	_, err := insertRows(ctx, db, "INSERT INTO outbox (product_id, version, pending, changed_at) VALUES %s ON CONFLICT (product_id) DO UPDATE SET "+update, width, args)
	return err
}

// Changes returns the present levels of up to limit products in the outbox, in order of id from after.
// Those that were delivered already are included only if replay is true.
func (s *Store) Changes(ctx context.Context, replay bool, after int64, limit int) ([]Level, error) {
	query := "SELECT p.id, p.stock, p.version FROM outbox o JOIN products p ON p.id = o.product_id WHERE o.product_id > $1"
	if !replay {
		query += " AND o.pending"
	}
	return list(ctx, s, "outbox", levelFields, query+" ORDER BY o.product_id LIMIT $2", after, limit)
}

// Delivered records that Redis has heard of these levels. A later change stays pending.
func (s *Store) Delivered(ctx context.Context, levels []Level) error {
	// Each product's latest, in order of id, so that replicas cannot deadlock.
	levels = slices.SortedFunc(slices.Values(levels), func(a, b Level) int {
		return cmp.Or(cmp.Compare(a.ProductID, b.ProductID), cmp.Compare(b.Version, a.Version))
	})
	levels = slices.CompactFunc(levels, func(a, b Level) bool { return a.ProductID == b.ProductID })
	return s.writeOnce(ctx, "outbox_delivered", func(ctx context.Context) error {
		return writeOutbox(ctx, s.db, levels, false, "pending = FALSE WHERE outbox.pending AND outbox.version <= excluded.version")
	})
}

// ForgetChanges drops the delivered changes that were made before a time.
func (s *Store) ForgetChanges(ctx context.Context, before time.Time) error {
	return s.writeOnce(ctx, "outbox_forget", func(ctx context.Context) error {
		_, err := s.db.ExecContext(ctx, "DELETE FROM outbox WHERE NOT pending AND changed_at < $1", before.UnixMilli())
		return err
	})
}
