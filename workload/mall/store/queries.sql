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

-- name: order
SELECT id, product_id, qty, price_cents, stock_left, state, pay_by, COALESCE(owner, ''), COALESCE(idempotency_key, '')
FROM orders WHERE id = $1 AND owner = $2

-- name: orders
SELECT id, product_id, qty, price_cents, stock_left, state, pay_by, COALESCE(owner, ''), COALESCE(idempotency_key, '')
FROM orders WHERE owner = $1 AND id < $2 ORDER BY id DESC LIMIT $3

-- name: orders_by_key
-- %s stands for the list of keys.
SELECT id, product_id, qty, price_cents, stock_left, state, pay_by, COALESCE(owner, ''), COALESCE(idempotency_key, '')
FROM orders WHERE idempotency_key IN %s

-- name: orders_due
SELECT id, product_id, qty, price_cents, stock_left, state, pay_by, COALESCE(owner, ''), COALESCE(idempotency_key, '')
FROM orders WHERE state = 'unpaid' AND pay_by <= $1 ORDER BY pay_by LIMIT $2

-- name: reserve_order_ids
UPDATE counters SET value = value + $1 WHERE name = 'order' RETURNING value

-- name: close_order
UPDATE orders SET state = $2, pay_by = 0 WHERE id = $1 AND state = 'unpaid' RETURNING product_id, qty

-- name: lock_product
UPDATE products SET version = version + 1 WHERE id = $1 RETURNING id, stock, version, price_cents

-- name: insert_orders
INSERT INTO orders (id, product_id, qty, price_cents, stock_left, state, pay_by, owner, idempotency_key)
VALUES %s ON CONFLICT DO NOTHING

-- name: set_stock_left
UPDATE products SET stock = $2 WHERE id = $1

-- name: outbox_add
INSERT INTO outbox (product_id, version, pending, changed_at) VALUES %s
ON CONFLICT (product_id) DO UPDATE SET version = excluded.version, pending = TRUE, changed_at = excluded.changed_at

-- name: outbox_delivered
-- Unlike an UPDATE, an INSERT locks its rows in the order given.
INSERT INTO outbox (product_id, version, pending, changed_at) VALUES %s
ON CONFLICT (product_id) DO UPDATE SET pending = FALSE WHERE outbox.pending AND outbox.version <= excluded.version

-- name: outbox_pending
SELECT p.id, p.stock, p.version FROM outbox o JOIN products p ON p.id = o.product_id
WHERE o.product_id > $1 AND o.pending ORDER BY o.product_id LIMIT $2

-- name: outbox_all
SELECT p.id, p.stock, p.version FROM outbox o JOIN products p ON p.id = o.product_id
WHERE o.product_id > $1 ORDER BY o.product_id LIMIT $2

-- name: outbox_forget
DELETE FROM outbox WHERE NOT pending AND changed_at < $1

-- name: count_sale
INSERT INTO sales (product_id, day, units) VALUES ($1, $2, $3)
ON CONFLICT (product_id, day) DO UPDATE SET units = sales.units + excluded.units

-- name: units_sold
SELECT CAST(COALESCE(SUM(units), 0) AS BIGINT) FROM sales WHERE product_id = $1 AND day >= $2

-- name: best_sellers
SELECT product_id, CAST(SUM(units) AS BIGINT) FROM sales WHERE day >= $1 GROUP BY product_id ORDER BY 2 DESC, 1 LIMIT $2

-- name: views
SELECT COALESCE(MAX(total), 0) FROM views WHERE product_id = $1

-- name: insert_view_batch
INSERT INTO view_batches (id, counted_at) VALUES %s ON CONFLICT DO NOTHING

-- name: add_views
INSERT INTO views (product_id, total) VALUES %s ON CONFLICT (product_id) DO UPDATE SET total = views.total + excluded.total

-- name: forget_view_batches
DELETE FROM view_batches WHERE counted_at < $1

-- name: limit_idle_session
-- A replica that freezes inside a transaction must not keep a product's row from the others.
-- Returns no row, and sets nothing, unless the session is that of process $1.
SELECT set_config('idle_in_transaction_session_timeout', '10s', false) WHERE pg_backend_pid() = $1::bigint

-- name: begin_with_idle_limit
BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'

-- name: read_committed
SET TRANSACTION ISOLATION LEVEL READ COMMITTED

-- name: try_migration_lock
SELECT pg_try_advisory_xact_lock($1)
