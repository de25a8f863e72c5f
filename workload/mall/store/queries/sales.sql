-- name: count_sale
INSERT INTO sales (product_id, day, units) VALUES ($1, $2, $3)
ON CONFLICT (product_id, day) DO UPDATE SET units = sales.units + excluded.units

-- name: units_sold
SELECT CAST(COALESCE(SUM(units), 0) AS BIGINT) FROM sales WHERE product_id = $1 AND day >= $2

-- name: best_sellers
SELECT product_id, CAST(SUM(units) AS BIGINT) FROM sales WHERE day >= $1 GROUP BY product_id ORDER BY 2 DESC, 1 LIMIT $2
