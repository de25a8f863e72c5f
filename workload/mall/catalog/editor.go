package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/mall/breaker"
	"cacheguard.dev/cacheguard/workload/mall/stock"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// deliveryTimeout bounds the telling of one page of changes to Redis.
const deliveryTimeout = 2 * time.Second

// Editor changes products: first in the database, then in Redis. A change that is committed has succeeded,
// because Relay, on any replica, makes up for whatever Redis missed.
type Editor struct {
	client  redis.UniversalClient
	store   *store.Store
	catalog *Catalog
	gate    *stock.Gate
	breaker *breaker.Breaker
	// masters identifies the servers that the outbox was last replayed to. Only Relay uses it.
	masters string
}

// NewEditor returns an editor that opens and closes the client's breaker. Call Relay regularly.
func NewEditor(client redis.UniversalClient, db *store.Store, catalog *Catalog, gate *stock.Gate, b *breaker.Breaker) *Editor {
	return &Editor{client: client, store: db, catalog: catalog, gate: gate, breaker: b}
}

// Create adds a product.
func (e *Editor) Create(ctx context.Context, name string, priceCents, units int64) (store.Product, error) {
	level, err := e.store.CreateProduct(ctx, name, priceCents, units)
	if err == nil && !e.announce(ctx, level) {
		// Replicas that still reach Redis deny that the id exists, until one of them has relayed it.
		time.Sleep(3 * RelayInterval)
	}
	return store.Product{ID: level.ProductID, Name: name, PriceCents: priceCents}, err
}

// SetPrice changes a product's price.
func (e *Editor) SetPrice(ctx context.Context, id, priceCents int64) (store.Product, error) {
	product, level, err := e.store.SetPrice(ctx, id, priceCents)
	if err == nil {
		e.announce(ctx, level)
	}
	return product, err
}

// SetStock changes how many units of a product are for sale.
func (e *Editor) SetStock(ctx context.Context, id, units int64) error {
	level, err := e.store.SetStock(ctx, id, units)
	if err == nil {
		e.announce(ctx, level)
	}
	return err
}

// Restocked tells Redis of a level that the store has put in the outbox.
func (e *Editor) Restocked(ctx context.Context, level store.Level) { e.announce(ctx, level) }

// announce delivers a committed change without waiting for Relay, and says whether Redis took it.
func (e *Editor) announce(ctx context.Context, level store.Level) bool {
	return e.deliver(context.WithoutCancel(ctx), []store.Level{level}) == nil
}

// deliver tells Redis of changes. If it cannot, what Redis holds is stale, so it is taken out of use.
func (e *Editor) deliver(ctx context.Context, levels []store.Level) error {
	telling, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	ids := make([]int64, len(levels))
	for i, level := range levels {
		ids[i] = level.ProductID
	}
	err := errors.Join(e.catalog.Changed(telling, ids...), e.gate.Sync(telling, levels...))
	switch {
	case err == nil:
		_ = e.store.Delivered(ctx, levels) // If it fails, Relay delivers the changes once more.
	case !errors.Is(err, breaker.ErrOpen): // Opening it again could undo a Close that came meanwhile.
		e.breaker.Open()
	}
	return err
}
