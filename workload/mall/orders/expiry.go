package orders

import (
	"context"
	"errors"
	"strconv"
	"time"

	"cacheguard.dev/cacheguard/workload/mall/store"
	"cacheguard.dev/cacheguard/workload/queue"
)

const (
	// FeedInterval is how often to call Feed.
	FeedInterval = 2 * time.Second
	feedLimit    = 2000
)

// Feed puts the unpaid orders whose time is nearly up into the delay queue. Filling it from the database,
// and only shortly ahead, keeps it small however many orders are unpaid, and restores any job that Redis loses.
func (d *Desk) Feed(ctx context.Context, unpaid *queue.Delay) error {
	due, err := d.options.Store.OrdersDue(ctx, time.Now().Add(2*FeedInterval), feedLimit)
	for i := 0; i < len(due) && err == nil; i++ {
		err = unpaid.Schedule(ctx, strconv.FormatInt(due[i].ID, 10), time.Until(time.UnixMilli(due[i].PayBy)))
	}
	return err
}

// Expire is the delay queue's handler. It cancels the order unless it was paid or cancelled meanwhile.
func (d *Desk) Expire(ctx context.Context, job queue.Job) error {
	id, err := strconv.ParseInt(job.ID, 10, 64)
	if err == nil {
		err = d.cancel(ctx, id)
	}
	if errors.Is(err, store.ErrNotUnpaid) {
		return nil
	}
	return err
}
