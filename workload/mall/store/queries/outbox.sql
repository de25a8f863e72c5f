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
