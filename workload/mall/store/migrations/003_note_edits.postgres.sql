-- Puts a product in the outbox when its name or price is changed in SQL, so that the caches hear of it.
-- The mall's own changes raise the version, and write to the outbox themselves.

-- +goose Up
-- +goose StatementBegin
CREATE FUNCTION note_edit() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    NEW.version := OLD.version + 1;
    INSERT INTO outbox (product_id, version, pending, changed_at)
        VALUES (NEW.id, NEW.version, TRUE, EXTRACT(EPOCH FROM clock_timestamp()) * 1000)
        ON CONFLICT (product_id) DO UPDATE SET version = excluded.version, pending = TRUE, changed_at = excluded.changed_at;
    RETURN NEW;
END $$;
-- +goose StatementEnd
CREATE TRIGGER note_edit BEFORE UPDATE OF name, price_cents ON products
    FOR EACH ROW WHEN (NEW.version = OLD.version) EXECUTE FUNCTION note_edit();
