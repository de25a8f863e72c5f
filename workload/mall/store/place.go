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

// Placement is the result of Place.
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
		var priceCents int64
		if err := tx.QueryRowContext(ctx, statement("lock_product"), productID).Scan(append(levelFields(&placed.Level), &priceCents)...); err != nil {
			return err
		}
		byKey, err := ordersByKey(ctx, tx, Keys(orders))
		if err != nil {
			return err
		}
		placed.allocate(orders, byKey, priceCents)
		return placed.save(ctx, tx)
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

// allocate gives the stock to the orders in turn. byKey holds the orders that have a key already.
func (p *Placement) allocate(orders []Order, byKey map[string]Order, priceCents int64) {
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

// save writes the new orders, the stock that they leave, and the sale of those that are paid.
func (p *Placement) save(ctx context.Context, tx *sql.Tx) error {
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
	written, err := insertRows(ctx, tx, "insert_orders", width, args)
	if err != nil {
		return err
	}
	if written < len(p.Written) {
		return ErrTaken
	}
	if _, err := tx.ExecContext(ctx, statement("set_stock_left"), p.Level.ProductID, p.Level.Units); err != nil || paid == 0 {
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
