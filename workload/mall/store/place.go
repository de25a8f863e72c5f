package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
)

// ErrTaken means that another order has one of a group's ids, or took one of its keys meanwhile. Nothing
// was written, and the group can be placed again with new ids.
var ErrTaken = errors.New("an order id or idempotency key is taken")

// Placement is what became of a group of orders.
type Placement struct {
	// Orders holds, for each order asked for, the one that was written, or the earlier one that has its
	// key, or the zero Order if the stock did not cover it.
	Orders []Order
	// Written holds the new ones.
	Written []Order
	// Level is the stock afterwards.
	Level Level
}

// Place writes a group of orders for one product in one transaction, in turn, as far as its stock goes.
// It fills in their PriceCents and StockLeft.
func (s *Store) Place(ctx context.Context, productID int64, orders []Order) (placed Placement, err error) {
	err = s.write(ctx, "place", func(ctx context.Context, tx *sql.Tx) error {
		// The update locks the row, so a retry on another replica waits here and then finds its key.
		const lock = "UPDATE products SET version = version + 1 WHERE id = $1 RETURNING " + levelColumns + ", price_cents"
		var priceCents int64
		if err := tx.QueryRowContext(ctx, lock, productID).Scan(append(levelFields(&placed.Level), &priceCents)...); err != nil {
			return err
		}
		byKey, err := ordersByKey(ctx, tx, Keys(orders))
		if err != nil {
			return err
		}
		placed.allot(orders, byKey, priceCents)
		return placed.record(ctx, tx)
	})
	if err != nil {
		return Placement{}, err
	}
	return placed, nil
}

// Keys returns the keys of the orders that have one.
func Keys(orders []Order) []string {
	var keys []string
	for _, order := range orders {
		if order.Key != "" {
			keys = append(keys, order.Key)
		}
	}
	return keys
}

func (p *Placement) allot(orders []Order, byKey map[string]Order, priceCents int64) {
	p.Orders = make([]Order, len(orders))
	for i, order := range orders {
		if earlier, found := byKey[order.Key]; found {
			p.Orders[i] = earlier
		} else if order.Qty <= p.Level.Units {
			p.Level.Units -= order.Qty
			order.PriceCents, order.StockLeft = priceCents, p.Level.Units
			p.Orders[i], p.Written = order, append(p.Written, order)
			if order.Key != "" {
				byKey[order.Key] = order
			}
		}
	}
}

func (p *Placement) record(ctx context.Context, tx *sql.Tx) error {
	if len(p.Written) == 0 {
		return nil
	}
	const width = 9
	args := make([]any, 0, width*len(p.Written))
	var paid int64
	// In order of key, so that groups for two products that share keys cannot deadlock.
	for _, o := range slices.SortedFunc(slices.Values(p.Written), func(a, b Order) int { return strings.Compare(a.Key, b.Key) }) {
		args = append(args, o.ID, o.ProductID, o.Qty, o.PriceCents, o.StockLeft, string(o.State), o.PayBy, nullable(o.Owner), nullable(o.Key))
		if o.State == Paid {
			paid += o.Qty
		}
	}
	written, err := insertRows(ctx, tx, `INSERT INTO orders (id, product_id, qty, price_cents, stock_left, state, pay_by, owner, idempotency_key)
		VALUES %s ON CONFLICT DO NOTHING`, width, args)
	if err != nil {
		return err
	}
	if written < len(p.Written) {
		return ErrTaken
	}
	if _, err := tx.ExecContext(ctx, "UPDATE products SET stock = $2 WHERE id = $1", p.Level.ProductID, p.Level.Units); err != nil || paid == 0 {
		return err
	}
	return countSale(ctx, tx, p.Level.ProductID, paid)
}

func nullable(text string) any {
	if text == "" {
		return nil
	}
	return text
}
