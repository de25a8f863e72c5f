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
