package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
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

func productFields(p *Product) []any { return []any{&p.ID, &p.Name, &p.PriceCents} }
func levelFields(l *Level) []any     { return []any{&l.ProductID, &l.Units, &l.Version} }

// Products returns those of the given products that exist, in one query.
func (s *Store) Products(ctx context.Context, ids []int64) ([]Product, error) {
	query, args := withList(statement("products"), ids)
	return s.products(ctx, "product", query, args...)
}

// Product returns one product, or ErrNotFound.
func (s *Store) Product(ctx context.Context, id int64) (Product, error) {
	return first(s.Products(ctx, []int64{id}))
}

// ProductPage returns up to limit products with ids above after, in order.
func (s *Store) ProductPage(ctx context.Context, after int64, limit int) ([]Product, error) {
	return s.products(ctx, "product_page", fmt.Sprintf(statement("product_page"), limit), after)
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
	return list(ctx, s, "product_ids", column[int64], statement("product_ids"), after, limit)
}

// ProductsCreated returns how many products were ever inserted, by the mall or in SQL. It reads one row.
func (s *Store) ProductsCreated(ctx context.Context) (int64, error) {
	return first(list(ctx, s, "product_count", column[int64], statement("product_count")))
}

// Stock returns a product's stock.
func (s *Store) Stock(ctx context.Context, id int64) (Level, error) {
	return first(list(ctx, s, "stock", levelFields, statement("stock"), id))
}

// NewProduct is a product that has no id yet, and its stock.
type NewProduct struct {
	Name              string
	PriceCents, Units int64
}

// CreateProducts adds products, in one transaction, under the next free ids.
func (s *Store) CreateProducts(ctx context.Context, products []NewProduct) (levels []Level, err error) {
	err = s.write(ctx, "create_products", func(ctx context.Context, tx *sql.Tx) error {
		var last int64
		if err := tx.QueryRowContext(ctx, statement("reserve_product_ids"), len(products)).Scan(&last); err != nil {
			return err
		}
		levels, err = insertProducts(ctx, tx, last-int64(len(products))+1, products...)
		return err
	})
	return levels, err
}

// SeedProduct adds a product under its own id. If that id exists, nothing changes, not even its stock.
func (s *Store) SeedProduct(ctx context.Context, product Product, units int64) error {
	err := s.write(ctx, "seed_product", func(ctx context.Context, tx *sql.Tx) error {
		_, err := insertProducts(ctx, tx, product.ID, NewProduct{product.Name, product.PriceCents, units})
		return err
	})
	if errors.Is(err, errIDTaken) {
		return nil
	}
	return err
}

var errIDTaken = errors.New("another product has this id")

// insertProducts gives products consecutive ids.
func insertProducts(ctx context.Context, tx *sql.Tx, firstID int64, products ...NewProduct) ([]Level, error) {
	const width = 5
	levels, args := make([]Level, len(products)), make([]any, 0, width*len(products))
	for i, product := range products {
		levels[i] = Level{ProductID: firstID + int64(i), Units: product.Units, Version: 1}
		args = append(args, levels[i].ProductID, product.Name, product.PriceCents, product.Units, levels[i].Version)
	}
	written, err := insertRows(ctx, tx, "insert_products", width, args)
	if err != nil {
		return nil, err
	}
	if written < len(products) {
		return nil, errIDTaken
	}
	return levels, writeOutbox(ctx, tx, "outbox_add", levels, true)
}

// Field is a part of a product that can be set. Its value names the statement that does so.
type Field string

// The fields.
const (
	PriceCents Field = "set_price"
	Units      Field = "set_stock"
)

// Set changes a product's price, or how many units of it are for sale.
func (s *Store) Set(ctx context.Context, id int64, field Field, value int64) (product Product, level Level, err error) {
	err = s.write(ctx, string(field), func(ctx context.Context, tx *sql.Tx) error {
		product, level, err = updateProduct(ctx, tx, string(field), id, value)
		return err
	})
	return product, level, err
}

// updateProduct runs the named statement on a product, adds the change to the outbox, and returns the new row.
func updateProduct(ctx context.Context, tx *sql.Tx, name string, id, value int64) (product Product, level Level, _ error) {
	level.ProductID = id
	if err := tx.QueryRowContext(ctx, statement(name), id, value).Scan(append(productFields(&product), &level.Units, &level.Version)...); err != nil {
		return product, level, err
	}
	return product, level, writeOutbox(ctx, tx, "outbox_add", []Level{level}, true)
}
