-- Puts a product in the outbox when its name or price is changed in SQL, so that the caches hear of it.
-- The mall's own changes raise the version, and write to the outbox themselves.

-- +goose Up
-- +goose StatementBegin
-- It has its owner's rights, so that a role which may only update products still can.
CREATE FUNCTION note_edit() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.version := OLD.version + 1;
    EXECUTE format('INSERT INTO %I.outbox (product_id, version, pending, changed_at) VALUES ($1, $2, TRUE, $3)
        ON CONFLICT (product_id) DO UPDATE SET version = excluded.version, pending = TRUE, changed_at = excluded.changed_at', TG_TABLE_SCHEMA)
        USING NEW.id, NEW.version, (EXTRACT(EPOCH FROM clock_timestamp()) * 1000)::bigint;
    RETURN NEW;
END $$;
-- +goose StatementEnd
REVOKE EXECUTE ON FUNCTION note_edit() FROM PUBLIC;
CREATE TRIGGER note_edit BEFORE UPDATE OF name, price_cents ON products
    FOR EACH ROW WHEN (NEW.version = OLD.version) EXECUTE FUNCTION note_edit();
