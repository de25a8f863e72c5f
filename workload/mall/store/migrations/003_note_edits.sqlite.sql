-- Does for SQLite what the file of the same name does for PostgreSQL.

-- +goose Up
-- +goose StatementBegin
CREATE TRIGGER note_edit AFTER UPDATE OF name, price_cents ON products WHEN NEW.version = OLD.version BEGIN
    UPDATE products SET version = version + 1 WHERE id = NEW.id;
    DELETE FROM outbox WHERE product_id = NEW.id;
    INSERT INTO outbox (product_id, version, pending, changed_at) VALUES (NEW.id, NEW.version + 1, TRUE, strftime('%s', 'now') * 1000);
END;
-- +goose StatementEnd
