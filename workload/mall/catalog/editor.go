package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/batch"
	"cacheguard.dev/cacheguard/workload/mall/breaker"
	"cacheguard.dev/cacheguard/workload/mall/stock"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// batchSize is the most products in one statement or pipeline.
const batchSize = 100

// EditorOptions hold what an Editor works with.
type EditorOptions struct {
	Store   *store.Store
	Redis   redis.UniversalClient
	Catalog *Catalog
	Gate    *stock.Gate
	// Breaker is the one on Redis. The editor opens it once Redis has not answered for Timeout.
	Breaker *breaker.Breaker
	Timeout time.Duration
}

// Editor changes products: first in the database, then in Redis. A change that is committed has succeeded,
// because Relay, on any replica, delivers whatever Redis missed.
type Editor struct {
	options EditorOptions
	// creations share a transaction. That delays none of them, as they would queue for the counter of ids anyway.
	creations *batch.Batcher[store.NewProduct, created]
	// sends go to Redis, and acks mark them as delivered in the outbox. They are batched apart, so that no send
	// waits for the database.
	sends, acks *batch.Batcher[store.Level, error]
	// masters identifies the servers that the outbox was last replayed to. Only Relay uses it.
	masters string
}

type created struct {
	levels []store.Level
	err    error
}

// NewEditor returns an editor. Call Relay regularly.
func NewEditor(options EditorOptions) *Editor {
	e := &Editor{options: options}
	e.creations = batch.New(batchSize, batch.NoLimit, func(ctx context.Context, products []store.NewProduct) created {
		levels, err := options.Store.CreateProducts(ctx, products)
		return created{levels, err}
	})
	e.sends = batch.New(batchSize, batch.NoLimit, e.send)
	e.acks = batch.New(batchSize, batch.NoLimit, options.Store.Delivered)
	return e
}

// Create adds a product, and returns its id.
func (e *Editor) Create(product store.NewProduct) (int64, error) {
	all, index := e.creations.Do(context.Background(), product)
	if all.err != nil {
		return 0, all.err
	}
	if err := e.deliver(all.levels[index]); err != nil {
		// Replicas that still reach Redis answer that the id does not exist, until one of them has relayed it.
		time.Sleep(3 * RelayInterval)
	}
	return all.levels[index].ProductID, nil
}

// Set changes a product's price, or how many units of it are for sale.
func (e *Editor) Set(ctx context.Context, id int64, field store.Field, value int64) (store.Product, error) {
	product, level, err := e.options.Store.Set(ctx, id, field, value)
	if err == nil {
		e.Deliver(level)
	}
	return product, err
}

// Deliver tells Redis now of a change that the store has put in the outbox. If that fails, Relay does it later.
func (e *Editor) Deliver(level store.Level) { _ = e.deliver(level) }

func (e *Editor) deliver(level store.Level) error {
	if err, _ := e.sends.Do(context.Background(), level); err != nil {
		return err
	}
	_, _ = e.acks.Do(context.Background(), level) // If it fails, Relay delivers the change once more.
	return nil
}

// send updates the filter, the cache and the stock gate. If it cannot, Redis holds stale values, so it opens the breaker.
func (e *Editor) send(ctx context.Context, levels []store.Level) error {
	ctx, cancel := context.WithTimeout(ctx, e.options.Timeout)
	defer cancel()
	ids := make([]int64, len(levels))
	for i, level := range levels {
		ids[i] = level.ProductID
	}
	err := errors.Join(e.options.Catalog.Changed(ctx, ids...), e.options.Gate.Sync(ctx, levels...))
	if err != nil && !errors.Is(err, breaker.ErrOpen) { // Opening it again could undo a Close that came meanwhile.
		e.options.Breaker.Open()
	}
	return err
}
