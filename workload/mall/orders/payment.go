package orders

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cacheguard.dev/cacheguard/workload/mall/store"
)

// ErrWrongState means that an order cannot be paid because it is cancelled, or the reverse.
var ErrWrongState = errors.New("the order is already")

// Pay marks an owner's order as paid. Paying twice is harmless. An order past its time is cancelled instead.
func (d *Desk) Pay(ctx context.Context, owner string, id int64) (store.Order, error) {
	return d.transition(ctx, owner, id, store.Paid, func(order store.Order) error {
		if time.Now().UnixMilli() > order.PayBy {
			return d.cancel(ctx, id)
		}
		err := d.options.Store.Pay(ctx, id)
		if err == nil {
			d.publishSold(ctx, order)
		}
		return err
	})
}

// Cancel cancels an owner's order and restocks its units. Cancelling twice is harmless.
func (d *Desk) Cancel(ctx context.Context, owner string, id int64) (store.Order, error) {
	return d.transition(ctx, owner, id, store.Cancelled, func(store.Order) error { return d.cancel(ctx, id) })
}

// transition runs change if the order is unpaid, and returns ErrWrongState unless it ends in the wanted state.
// A payment and a cancellation can race, so the order is read again.
func (d *Desk) transition(ctx context.Context, owner string, id int64, wanted store.State, change func(store.Order) error) (store.Order, error) {
	order, err := d.options.Store.Order(ctx, owner, id)
	if err == nil && order.State == store.Unpaid {
		err = change(order)
		if err == nil || errors.Is(err, store.ErrNotUnpaid) {
			order, err = d.options.Store.Order(ctx, owner, id)
		}
	}
	if err == nil && order.State != wanted {
		err = fmt.Errorf("%w %s", ErrWrongState, order.State)
	}
	return order, err
}

func (d *Desk) publishSold(ctx context.Context, paid ...store.Order) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.options.RedisTimeout)
	defer cancel()
	d.options.Sold(ctx, paid)
}

func (d *Desk) cancel(ctx context.Context, id int64) error {
	level, err := d.options.Store.Cancel(ctx, id)
	if err == nil {
		d.options.Restocked(level)
	}
	return err
}
