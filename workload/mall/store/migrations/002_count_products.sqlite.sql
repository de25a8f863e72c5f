-- Does for SQLite what the file of the same name does for PostgreSQL.

-- +goose Up
-- +goose StatementBegin
CREATE TRIGGER count_products AFTER INSERT ON products BEGIN
    UPDATE counters SET value = value + 1 WHERE name = 'products_created';
END;
-- +goose StatementEnd
INSERT INTO counters (name, value) SELECT 'products_created', COUNT(*) FROM products;
