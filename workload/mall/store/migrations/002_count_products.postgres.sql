-- Counts the products ever inserted, by whatever means, so that one cheap read tells whether the Bloom
-- filter has missed any. Triggers have no syntax that SQLite shares.

-- +goose Up
-- +goose StatementBegin
CREATE FUNCTION count_products() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE counters SET value = value + (SELECT COUNT(*) FROM inserted) WHERE name = 'products_created';
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER count_products AFTER INSERT ON products REFERENCING NEW TABLE AS inserted
    FOR EACH STATEMENT EXECUTE FUNCTION count_products();
INSERT INTO counters (name, value) SELECT 'products_created', COUNT(*) FROM products;
