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
		// The database can decide alone. The token is dropped: if its hold reached Redis late, settling it would
		// have the gate trust a level that was read before the hold existed.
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

// reserve asks the gate for the group's units. If the gate is stale, it first reloads it from the database.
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
		verdicts, err = gate.Reserve(ctx, productID, token, quantities...)
		if !errors.Is(err, stock.ErrStale) {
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

// commit writes the orders, ends their hold at the gate, and answers the buyers.
func (d *Desk) commit(ctx context.Context, productID int64, token string, group []*buyer) {
	placed, err := d.place(ctx, productID, ordersOf(group))
	placed.Level.ProductID = productID
	redisCtx, cancel := context.WithTimeout(ctx, d.options.RedisTimeout)
	defer cancel()
	_ = d.options.Gate.Settle(redisCtx, token, placed.Level) // A hold that is not settled ends with its lease.
	for i, b := range group {
		if err != nil {
			b.fail(err)
		} else {
			b.answer(placed.Orders[i], nil)
		}
	}
	paid := slices.DeleteFunc(placed.Written, func(o store.Order) bool { return o.State != store.Paid })
	if len(paid) > 0 {
		d.publishSold(ctx, paid...)
	}
}

// place numbers the orders and writes them. If an id is taken, it tries again with ids from a new block.
func (d *Desk) place(ctx context.Context, productID int64, orders []store.Order) (placed store.Placement, err error) {
	takeIDs := d.takeIDs
	for range 3 {
		var id int64
		id, err = takeIDs(ctx, len(orders))
		if err != nil {
			break
		}
		for i := range orders {
			orders[i].ID = id + int64(i)
		}
		placed, err = d.options.Store.Place(ctx, productID, orders)
		if !errors.Is(err, store.ErrTaken) {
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
