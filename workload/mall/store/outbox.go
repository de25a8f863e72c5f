package store

import (
	"context"
	"database/sql"
	"time"
)

// change runs a statement that returns a product's level, and notes the change in the outbox. The two
// commit together, so no crash can leave a change that Redis never hears of.
func change(ctx context.Context, tx *sql.Tx, statement string, args ...any) (level Level, err error) {
	if err := tx.QueryRowContext(ctx, statement, args...).Scan(levelFields(&level)...); err != nil {
		return level, err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO outbox (product_id, version, pending, changed_at) VALUES ($1, $2, TRUE, $3)
		ON CONFLICT (product_id) DO UPDATE SET version = excluded.version, pending = TRUE, changed_at = excluded.changed_at`,
		level.ProductID, level.Version, time.Now().UnixMilli())
	return level, err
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

// Delivered records that Redis has heard of these levels, given in order of id. A later change stays pending.
func (s *Store) Delivered(ctx context.Context, levels []Level) error {
	return s.write(ctx, "outbox_delivered", func(ctx context.Context, tx *sql.Tx) error {
		for _, level := range levels {
			const mark = "UPDATE outbox SET pending = FALSE WHERE product_id = $1 AND version <= $2 AND pending"
			if _, err := tx.ExecContext(ctx, mark, level.ProductID, level.Version); err != nil {
				return err
			}
		}
		return nil
	})
}

// ForgetChanges drops the delivered changes that were made before a time.
func (s *Store) ForgetChanges(ctx context.Context, before time.Time) error {
	return s.exec(ctx, "outbox_forget", "DELETE FROM outbox WHERE NOT pending AND changed_at < $1", before.UnixMilli())
}
