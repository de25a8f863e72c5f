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
// because Relay, on any replica, makes up for whatever Redis missed.
type Editor struct {
	options EditorOptions
	// Creations take turns at one counter anyway, so a shared transaction holds none of them up.
	creations *batch.Batcher[store.NewProduct, created]
	// These are apart so that no news for Redis waits for the database.
	tellings, markings *batch.Batcher[store.Level, error]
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
	e.creations = batch.New(batchSize, 0, func(ctx context.Context, products []store.NewProduct) created {
		levels, err := options.Store.CreateProducts(ctx, products)
		return created{levels, err}
	})
	e.tellings, e.markings = batch.New(batchSize, 0, e.tell), batch.New(batchSize, 0, options.Store.Delivered)
	return e
}

// Create adds a product, and returns its id.
func (e *Editor) Create(product store.NewProduct) (int64, error) {
	all, place := e.creations.Do(context.Background(), product)
	if all.err != nil {
		return 0, all.err
	}
	if !e.announce(all.levels[place]) {
		// Replicas that still reach Redis deny that the id exists, until one of them has relayed it.
		time.Sleep(3 * RelayInterval)
	}
	return all.levels[place].ProductID, nil
}

// SetPrice changes a product's price.
func (e *Editor) SetPrice(ctx context.Context, id, priceCents int64) (store.Product, error) {
	product, level, err := e.options.Store.SetPrice(ctx, id, priceCents)
	if err == nil {
		e.announce(level)
	}
	return product, err
}

// SetStock changes how many units of a product are for sale.
func (e *Editor) SetStock(ctx context.Context, id, units int64) error {
	level, err := e.options.Store.SetStock(ctx, id, units)
	if err == nil {
		e.announce(level)
	}
	return err
}

// Restocked tells Redis of a level that the store has put in the outbox.
func (e *Editor) Restocked(level store.Level) { e.announce(level) }

// announce delivers a committed change without waiting for Relay, and says whether Redis took it.
func (e *Editor) announce(level store.Level) bool {
	if err, _ := e.tellings.Do(context.Background(), level); err != nil {
		return false
	}
	_, _ = e.markings.Do(context.Background(), level) // If it fails, Relay delivers the change once more.
	return true
}

// tell tells Redis of changes. If it cannot, what Redis holds is stale, so it is taken out of use.
func (e *Editor) tell(ctx context.Context, levels []store.Level) error {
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
