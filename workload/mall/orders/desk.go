// Package orders places, pays and cancels orders. Buyers of one product who come together pass the stock
// gate as a group and are committed in one transaction.
package orders

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/mall/stock"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

var (
	// ErrSoldOut means that the product has fewer units than were asked for.
	ErrSoldOut = errors.New("there are not enough units in stock")
	// ErrKeyReused means that an earlier order for something else has the same idempotency key.
	ErrKeyReused = errors.New("this Idempotency-Key was used for a different order")
)

const (
	maxGroup   = 128
	maxWaiting = 20_000
	maxWait    = 15 * time.Second
)

// Options hold what a Desk works with.
type Options struct {
	Store  *store.Store
	Redis  redis.UniversalClient
	Gate   *stock.Gate
	Locker *lock.Locker
	// RedisTimeout bounds each step in Redis. An order goes on without a step that fails.
	RedisTimeout time.Duration
	// PayWithin is how long an order stays unpaid before it is cancelled.
	PayWithin time.Duration
	// Sold is told of orders, all for one product, once they are paid.
	Sold func(context.Context, []store.Order)
	// Restocked is told of the level that a cancellation left.
	Restocked func(store.Level)
}

// Desk takes orders. It is safe for concurrent use.
type Desk struct {
	options Options
	serving sync.WaitGroup

	mu      sync.Mutex
	queues  map[int64][]*buyer // A product has an entry exactly while a goroutine serves it.
	waiting int
}

// Request asks for an order.
type Request struct {
	ProductID, Qty int64
	// Owner identifies the buyer's session. Without one nobody could pay later, so the order is paid at once.
	Owner string
	// IdempotencyKey, if set, makes a repeated request return the first one's order. Each owner has keys of its own.
	IdempotencyKey string
}

// buyer is a request that waits in a product's queue.
type buyer struct {
	ctx   context.Context
	since time.Time
	order store.Order
	err   error
	done  chan struct{}
}

// NewDesk returns a desk. It does not contact Redis or the database.
func NewDesk(options Options) *Desk { return &Desk{options: options, queues: map[int64][]*buyer{}} }

// Place returns the order once it is durable. After an error other than ErrSoldOut, ErrKeyReused and
// store.ErrNotFound the order may exist or not: a retry with the same idempotency key settles it.
func (d *Desk) Place(ctx context.Context, request Request) (store.Order, error) {
	b := &buyer{ctx: ctx, since: time.Now(), done: make(chan struct{})}
	b.order = store.Order{ProductID: request.ProductID, Qty: request.Qty, Owner: request.Owner, State: store.Paid}
	if request.Owner != "" {
		b.order.State, b.order.PayBy = store.Unpaid, b.since.Add(d.options.PayWithin).UnixMilli()
	}
	if request.IdempotencyKey != "" {
		sum := sha256.Sum256([]byte(request.Owner + "\x00" + request.IdempotencyKey))
		b.order.Key = hex.EncodeToString(sum[:16])
	}
	if !d.enqueue(b) {
		return store.Order{}, store.ErrBusy
	}
	<-b.done
	return b.order, b.err
}

// Wait returns once the work that follows each answered order is done. Call it after the last Place.
func (d *Desk) Wait() { d.serving.Wait() }

func (d *Desk) enqueue(b *buyer) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.waiting >= maxWaiting {
		return false
	}
	productID := b.order.ProductID
	queue, running := d.queues[productID]
	d.queues[productID] = append(queue, b)
	d.waiting++
	if !running {
		d.serving.Go(func() { d.serve(productID) })
	}
	return true
}

// serve empties a product's queue. Whoever arrives during one group's commit forms the next group.
func (d *Desk) serve(productID int64) {
	for group := d.nextGroup(productID, nil); len(group) > 0; group = d.nextGroup(productID, group) {
		size := len(group)
		group = d.serveGroup(context.Background(), productID, group)
		if len(group) == size {
			time.Sleep(5 * time.Millisecond) // All wait for units that another replica holds.
		}
	}
}

// nextGroup returns the buyers carried over from the last group and then those in the queue, up to maxGroup. It
// fails those who have left or waited too long. If nobody remains, it removes the queue.
func (d *Desk) nextGroup(productID int64, carried []*buyer) []*buyer {
	var group []*buyer
	admit := func(b *buyer) {
		switch {
		case b.ctx.Err() != nil:
			b.fail(b.ctx.Err())
		case time.Since(b.since) > maxWait:
			b.fail(store.ErrBusy)
		default:
			group = append(group, b)
		}
	}
	for _, b := range carried {
		admit(b)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	queue := d.queues[productID]
	for ; len(queue) > 0 && len(group) < maxGroup; queue = queue[1:] {
		admit(queue[0])
		d.waiting--
	}
	d.queues[productID] = queue
	if len(group) == 0 {
		delete(d.queues, productID)
	}
	return group
}

func (b *buyer) fail(err error) {
	b.order, b.err = store.Order{}, err
	close(b.done)
}

// answer gives the buyer the database's result, in which the zero Order is a refusal.
func (b *buyer) answer(order store.Order, err error) {
	switch {
	case err != nil:
		b.fail(err)
	case order.ID == 0:
		b.fail(ErrSoldOut)
	case order.ProductID != b.order.ProductID || order.Qty != b.order.Qty:
		b.fail(ErrKeyReused)
	default:
		b.order = order
		close(b.done)
	}
}
