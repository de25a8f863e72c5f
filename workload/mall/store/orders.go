package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// State is how far an order has come.
type State string

// An unpaid order becomes paid or cancelled, once.
const (
	Unpaid    State = "unpaid"
	Paid      State = "paid"
	Cancelled State = "cancelled"
)

// Order is a purchase of one product.
type Order struct {
	ID         int64 `json:"id"`
	ProductID  int64 `json:"productId"`
	Qty        int64 `json:"qty"`
	PriceCents int64 `json:"priceCents"`
	// StockLeft is the product's stock just after this order.
	StockLeft int64 `json:"stockLeft"`
	State     State `json:"state"`
	// PayBy is when the order is cancelled if it is still unpaid, in Unix milliseconds.
	PayBy int64 `json:"payBy,omitempty"`
	// Owner identifies the session that placed the order, if any did.
	Owner string `json:"-"`
	// Key, if set, is unique among orders.
	Key string `json:"-"`
}

func orderFields(o *Order) []any {
	return []any{&o.ID, &o.ProductID, &o.Qty, &o.PriceCents, &o.StockLeft, &o.State, &o.PayBy, &o.Owner, &o.Key}
}

// Order returns an order to its owner. To anybody else it does not exist.
func (s *Store) Order(ctx context.Context, owner string, id int64) (Order, error) {
	return first(list(ctx, s, "order", orderFields, statement("order"), id, owner))
}

// Orders returns up to limit of an owner's orders with ids below before, highest first.
func (s *Store) Orders(ctx context.Context, owner string, before int64, limit int) ([]Order, error) {
	return list(ctx, s, "orders", orderFields, statement("orders"), owner, before, limit)
}

// OrdersByKey returns the orders that have the given keys.
func (s *Store) OrdersByKey(ctx context.Context, keys []string) (found map[string]Order, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	err = s.read(ctx, "idempotency_key", func(ctx context.Context) error {
		found, err = ordersByKey(ctx, s.db, keys)
		return err
	})
	return found, err
}

func ordersByKey(ctx context.Context, db executor, keys []string) (map[string]Order, error) {
	found := make(map[string]Order, len(keys))
	if len(keys) == 0 {
		return found, nil
	}
	query, args := withList(statement("orders_by_key"), keys)
	orders, err := collect(ctx, db, orderFields, query, args...)
	for _, order := range orders {
		found[order.Key] = order
	}
	return found, err
}

// OrdersDue returns up to limit unpaid orders whose time to pay ends by a given time, earliest first.
func (s *Store) OrdersDue(ctx context.Context, by time.Time, limit int) ([]Order, error) {
	return list(ctx, s, "orders_due", orderFields, statement("orders_due"), by.UnixMilli(), limit)
}

// ReserveOrderIDs returns the first of count consecutive ids that nobody else is ever given.
func (s *Store) ReserveOrderIDs(ctx context.Context, count int) (int64, error) {
	var last int64
	err := s.write(ctx, "order_ids", func(ctx context.Context, tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, statement("reserve_order_ids"), count).Scan(&last)
	})
	return last - int64(count) + 1, err
}

// ErrNotUnpaid means that an order does not exist, or was paid or cancelled before.
var ErrNotUnpaid = errors.New("the order is not waiting for payment")

// Pay marks an unpaid order as paid, and counts the sale.
func (s *Store) Pay(ctx context.Context, id int64) error {
	return s.closeOrder(ctx, "pay", id, Paid, countSale)
}

// Cancel cancels an unpaid order and returns its units to the stock.
func (s *Store) Cancel(ctx context.Context, id int64) (level Level, err error) {
	err = s.closeOrder(ctx, "cancel", id, Cancelled, func(ctx context.Context, tx *sql.Tx, productID, qty int64) error {
		_, level, err = updateProduct(ctx, tx, "restock", productID, qty)
		return err
	})
	return level, err
}

// closeOrder moves an order out of Unpaid. If a payment and a cancellation race, only one finds it unpaid.
func (s *Store) closeOrder(ctx context.Context, name string, id int64, state State, then func(ctx context.Context, tx *sql.Tx, productID, qty int64) error) error {
	return s.write(ctx, name, func(ctx context.Context, tx *sql.Tx) error {
		var productID, qty int64
		switch err := tx.QueryRowContext(ctx, statement("close_order"), id, string(state)).Scan(&productID, &qty); {
		case errors.Is(err, sql.ErrNoRows):
			return ErrNotUnpaid
		case err != nil:
			return err
		}
		return then(ctx, tx, productID, qty)
	})
}
