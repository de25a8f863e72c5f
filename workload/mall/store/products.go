package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Product is what the catalogue shows, and what is cached.
type Product struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	PriceCents int64  `json:"priceCents"`
}

// Level is a product's stock at one version of its row.
type Level struct {
	ProductID, Units, Version int64
}

const (
	selectProducts = "SELECT id, name, price_cents FROM products WHERE id"
	levelColumns   = "id, stock, version"
)

func productFields(p *Product) []any { return []any{&p.ID, &p.Name, &p.PriceCents} }
func levelFields(l *Level) []any     { return []any{&l.ProductID, &l.Units, &l.Version} }

// Products returns those of the given products that exist, in one query.
func (s *Store) Products(ctx context.Context, ids []int64) ([]Product, error) {
	in, args := oneOf(ids)
	return s.products(ctx, "product", selectProducts+in, args...)
}

// ProductPage returns up to limit products with ids above after, in order.
func (s *Store) ProductPage(ctx context.Context, after int64, limit int) ([]Product, error) {
	return s.products(ctx, "product_page", selectProducts+" > $1 ORDER BY id LIMIT $2", after, limit)
}

func (s *Store) products(ctx context.Context, name, query string, args ...any) (all []Product, err error) {
	err = s.read(ctx, name, func(ctx context.Context) error {
		all, err = collect(ctx, s.db, productFields, query, args...)
		time.Sleep(s.productDelay)
		return err
	})
	return all, err
}

// ProductIDs returns up to limit ids above after, in order.
func (s *Store) ProductIDs(ctx context.Context, after int64, limit int) ([]int64, error) {
	return list(ctx, s, "product_ids", column[int64], "SELECT id FROM products WHERE id > $1 ORDER BY id LIMIT $2", after, limit)
}

// ProductsCreated returns how many products were ever inserted, by the mall or in SQL. It reads one row.
func (s *Store) ProductsCreated(ctx context.Context) (int64, error) {
	return first(list(ctx, s, "product_count", column[int64], "SELECT value FROM counters WHERE name = 'products_created'"))
}

// Stock returns a product's stock.
func (s *Store) Stock(ctx context.Context, id int64) (Level, error) {
	return first(list(ctx, s, "stock", levelFields, "SELECT "+levelColumns+" FROM products WHERE id = $1", id))
}

const insertProduct = "INSERT INTO products (id, name, price_cents, stock) VALUES ($1, $2, $3, $4) " +
	"ON CONFLICT DO NOTHING RETURNING " + levelColumns

// CreateProduct adds a product under the next free id.
func (s *Store) CreateProduct(ctx context.Context, name string, priceCents, units int64) (level Level, err error) {
	err = s.write(ctx, "create_product", func(ctx context.Context, tx *sql.Tx) error {
		// Products that were seeded or imported under ids of their own are stepped over.
		const next = `UPDATE counters SET value = 1 + COALESCE((SELECT MAX(id) FROM products WHERE id > counters.value), value)
			WHERE name = 'product' RETURNING value`
		var id int64
		if err := tx.QueryRowContext(ctx, next).Scan(&id); err != nil {
			return err
		}
		level, err = change(ctx, tx, insertProduct, id, name, priceCents, units)
		return err
	})
	return level, err
}

// SeedProduct adds a product under its own id. If that id exists, nothing changes, its stock least of all.
func (s *Store) SeedProduct(ctx context.Context, product Product, units int64) error {
	_, err := s.changeProduct(ctx, "seed_product", insertProduct, product.ID, product.Name, product.PriceCents, units)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// SetPrice changes a product's price.
func (s *Store) SetPrice(ctx context.Context, id, priceCents int64) (product Product, level Level, err error) {
	err = s.write(ctx, "set_price", func(ctx context.Context, tx *sql.Tx) error {
		if level, err = change(ctx, tx, updateProduct("price_cents = $2"), id, priceCents); err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, selectProducts+" = $1", id).Scan(productFields(&product)...)
	})
	return product, level, err
}

// SetStock changes how many units of a product are for sale.
func (s *Store) SetStock(ctx context.Context, id, units int64) (Level, error) {
	return s.changeProduct(ctx, "set_stock", updateProduct("stock = $2"), id, units)
}

func updateProduct(assignment string) string {
	return "UPDATE products SET version = version + 1, " + assignment + " WHERE id = $1 RETURNING " + levelColumns
}

func (s *Store) changeProduct(ctx context.Context, name, statement string, args ...any) (level Level, err error) {
	err = s.write(ctx, name, func(ctx context.Context, tx *sql.Tx) error {
		level, err = change(ctx, tx, statement, args...)
		return err
	})
	return level, err
}
