package store

import (
	"context"
	"database/sql"
	"time"
)

// Sold is how many units of a product were paid for.
type Sold struct {
	ProductID, Units int64
}

// Day returns the number of t's day, counted in UTC from 1970.
func Day(t time.Time) int64 { return t.Unix() / (24 * 60 * 60) }

func countSale(ctx context.Context, tx *sql.Tx, productID, units int64) error {
	_, err := tx.ExecContext(ctx, statement("count_sale"), productID, Day(time.Now()), units)
	return err
}

// UnitsSold returns how many units of a product were paid for from a day on.
func (s *Store) UnitsSold(ctx context.Context, productID, fromDay int64) (int64, error) {
	return first(list(ctx, s, "units_sold", column[int64], statement("units_sold"), productID, fromDay))
}

// BestSellers returns the limit products that sold most from a day on.
func (s *Store) BestSellers(ctx context.Context, fromDay int64, limit int) ([]Sold, error) {
	return list(ctx, s, "best_sellers", func(row *Sold) []any { return []any{&row.ProductID, &row.Units} }, statement("best_sellers"), fromDay, limit)
}
