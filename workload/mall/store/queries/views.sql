-- name: views
SELECT COALESCE(MAX(total), 0) FROM views WHERE product_id = $1

-- name: insert_view_batch
INSERT INTO view_batches (id, counted_at) VALUES %s ON CONFLICT DO NOTHING

-- name: add_views
INSERT INTO views (product_id, total) VALUES %s ON CONFLICT (product_id) DO UPDATE SET total = views.total + excluded.total

-- name: forget_view_batches
DELETE FROM view_batches WHERE counted_at < $1
