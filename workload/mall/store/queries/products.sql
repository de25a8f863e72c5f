-- name: products
-- %s stands for the list of ids.
SELECT id, name, price_cents FROM products WHERE id IN %s

-- name: product_page
-- The limit is written in. As a parameter, it would have PostgreSQL plan the query anew each time.
SELECT id, name, price_cents FROM products WHERE id > $1 ORDER BY id LIMIT %d

-- name: product_ids
SELECT id FROM products WHERE id > $1 ORDER BY id LIMIT $2

-- name: product_count
SELECT value FROM counters WHERE name = 'products_created'

-- name: stock
SELECT id, stock, version FROM products WHERE id = $1

-- name: reserve_product_ids
-- Steps over products that were seeded or imported under ids of their own.
UPDATE counters SET value = COALESCE((SELECT MAX(id) FROM products WHERE id > counters.value), value) + $1
WHERE name = 'product' RETURNING value

-- name: insert_products
INSERT INTO products (id, name, price_cents, stock, version) VALUES %s ON CONFLICT DO NOTHING

-- name: set_price
UPDATE products SET version = version + 1, price_cents = $2 WHERE id = $1 RETURNING id, name, price_cents, stock, version

-- name: set_stock
UPDATE products SET version = version + 1, stock = $2 WHERE id = $1 RETURNING id, name, price_cents, stock, version

-- name: restock
UPDATE products SET version = version + 1, stock = stock + $2 WHERE id = $1 RETURNING id, name, price_cents, stock, version
