package orders

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"cacheguard.dev/cacheguard/workload/mall/stock"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// serveGroup answers a group's buyers, and returns those who must wait for units that others hold.
func (d *Desk) serveGroup(ctx context.Context, productID int64, group []*buyer) (contested []*buyer) {
	token := rand.Text()
	verdicts, err := d.reserve(ctx, productID, token, group)
	if err != nil {
		// The ledger can judge alone. A hold that reaches Redis late must not vouch for its answer, so the
		// token is given up.
		verdicts, token = slices.Repeat([]stock.Verdict{stock.Granted}, len(group)), ""
	}
	var granted, refused []*buyer
	for i, b := range group {
		switch {
		case verdicts[i] == stock.Granted:
			granted = append(granted, b)
		case verdicts[i] == stock.Contested:
			contested = append(contested, b)
		case b.order.Key == "":
			b.fail(ErrSoldOut)
		default:
			refused = append(refused, b)
		}
	}
	if len(granted) > 0 {
		d.commit(ctx, productID, token, granted)
	}
	// A buyer who finds nothing left may be the one who bought it, and never got the answer.
	earlier, err := d.options.Store.OrdersByKey(ctx, store.Keys(ordersOf(refused)))
	for _, b := range refused {
		b.answer(earlier[b.order.Key], err)
	}
	return contested
}

func (d *Desk) reserve(ctx context.Context, productID int64, token string, group []*buyer) ([]stock.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, d.options.RedisTimeout)
	defer cancel()
	gate, quantities := d.options.Gate, make([]int64, len(group))
	for i, b := range group {
		quantities[i] = b.order.Qty
	}
	verdicts, err := gate.Reserve(ctx, productID, token, quantities...)
	if !errors.Is(err, stock.ErrStale) {
		return verdicts, err
	}
	// The lock only spares the database: versions keep the gate right without it.
	err = d.options.Locker.Do(ctx, gate.Keys(productID)[0], func(ctx context.Context, _ int64) error {
		if verdicts, err = gate.Reserve(ctx, productID, token, quantities...); !errors.Is(err, stock.ErrStale) {
			return err
		}
		level, err := d.options.Store.Stock(ctx, productID)
		if err == nil {
			err = gate.Settle(ctx, token, level)
		}
		if err == nil {
			verdicts, err = gate.Reserve(ctx, productID, token, quantities...)
		}
		return err
	})
	return verdicts, err
}

func (d *Desk) commit(ctx context.Context, productID int64, token string, group []*buyer) {
	placed, err := d.place(ctx, productID, ordersOf(group))
	placed.Level.ProductID = productID
	settling, cancel := context.WithTimeout(ctx, d.options.RedisTimeout)
	defer cancel()
	_ = d.options.Gate.Settle(settling, token, placed.Level) // A hold that is not settled ends with its lease.
	for i, b := range group {
		if err != nil {
			b.fail(err)
		} else {
			b.answer(placed.Orders[i], nil)
		}
	}
	if paid := slices.DeleteFunc(placed.Written, func(o store.Order) bool { return o.State != store.Paid }); len(paid) > 0 {
		d.sold(ctx, paid...)
	}
}

func (d *Desk) place(ctx context.Context, productID int64, orders []store.Order) (placed store.Placement, err error) {
	takeIDs := d.takeIDs
	for range 3 {
		var id int64
		if id, err = takeIDs(ctx, len(orders)); err != nil {
			break
		}
		for i := range orders {
			orders[i].ID = id + int64(i)
		}
		if placed, err = d.options.Store.Place(ctx, productID, orders); !errors.Is(err, store.ErrTaken) {
			break
		}
		takeIDs = d.takeNewBlock // A failover can set the counter back.
	}
	return placed, err
}

func ordersOf(group []*buyer) []store.Order {
	orders := make([]store.Order, len(group))
	for i, b := range group {
		orders[i] = b.order
	}
	return orders
}
