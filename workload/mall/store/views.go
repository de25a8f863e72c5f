package store

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"
)

// viewBatchRetention is how long the id of a counted batch is kept. A repeat after that would count twice.
const viewBatchRetention = 24 * time.Hour

// ViewBatch is a set of view counts that is counted once however often it is delivered.
type ViewBatch struct {
	ID    string
	Views []Viewed
}

// Viewed is a product's id and its new views. As a pair, it is short in JSON and quick to encode.
type Viewed [2]int64

// Views returns how often a product was viewed.
func (s *Store) Views(ctx context.Context, productID int64) (int64, error) {
	return first(list(ctx, s, "views", column[int64], statement("views"), productID))
}

// AddViews counts the batches that were not counted before.
func (s *Store) AddViews(ctx context.Context, batches []ViewBatch) error {
	return s.write(ctx, "add_views", func(ctx context.Context, tx *sql.Tx) error {
		now, views := time.Now(), map[int64]int64{}
		for _, batch := range batches {
			fresh, err := insertRows(ctx, tx, "insert_view_batch", 2, []any{batch.ID, now.UnixMilli()})
			if err != nil {
				return err
			}
			for _, viewed := range batch.Views {
				views[viewed[0]] += viewed[1] * int64(fresh)
			}
		}
		for ids := range slices.Chunk(slices.Sorted(maps.Keys(views)), 100) {
			args := make([]any, 0, 2*len(ids))
			for _, id := range ids {
				args = append(args, id, views[id])
			}
			if _, err := insertRows(ctx, tx, "add_views", 2, args); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, statement("forget_view_batches"), now.Add(-viewBatchRetention).UnixMilli())
		return err
	})
}
