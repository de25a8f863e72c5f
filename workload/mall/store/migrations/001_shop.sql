-- These statements run unchanged on SQLite and PostgreSQL. Times are Unix milliseconds.

-- +goose Up
CREATE TABLE products (
    id          BIGINT PRIMARY KEY,
    name        TEXT   NOT NULL,
    price_cents BIGINT NOT NULL CHECK (price_cents >= 0),
    stock       BIGINT NOT NULL CHECK (stock >= 0),
    -- Rises with every change, so that Redis can tell a late report of the stock from a new one.
    version     BIGINT NOT NULL DEFAULT 1
);

-- Products whose latest change Redis has yet to hear of (pending), or heard of so recently that a
-- failover could lose it.
CREATE TABLE outbox (
    product_id BIGINT PRIMARY KEY,
    version    BIGINT  NOT NULL,
    pending    BOOLEAN NOT NULL,
    changed_at BIGINT  NOT NULL
);
CREATE INDEX outbox_pending ON outbox (product_id) WHERE pending;

CREATE TABLE orders (
    id              BIGINT PRIMARY KEY,
    product_id      BIGINT NOT NULL,
    qty             BIGINT NOT NULL CHECK (qty > 0),
    price_cents     BIGINT NOT NULL,
    stock_left      BIGINT NOT NULL,
    state           TEXT   NOT NULL CHECK (state IN ('unpaid', 'paid', 'cancelled')),
    pay_by          BIGINT NOT NULL,
    owner           TEXT,
    idempotency_key TEXT
);
CREATE UNIQUE INDEX orders_idempotency_key ON orders (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX orders_owner ON orders (owner, id) WHERE owner IS NOT NULL;
CREATE INDEX orders_unpaid ON orders (pay_by) WHERE state = 'unpaid';

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO counters (name, value) VALUES ('order', 0), ('product', 1000);

-- Paid units by product and day (days since 1970, UTC).
CREATE TABLE sales (
    product_id BIGINT NOT NULL,
    day        BIGINT NOT NULL,
    units      BIGINT NOT NULL,
    PRIMARY KEY (product_id, day)
);
CREATE INDEX sales_day ON sales (day);

CREATE TABLE views (
    product_id BIGINT PRIMARY KEY,
    total      BIGINT NOT NULL
);

-- The batches of views that are counted already, so that one that arrives again is not.
CREATE TABLE view_batches (
    id         TEXT PRIMARY KEY,
    counted_at BIGINT NOT NULL
);
CREATE INDEX view_batches_counted_at ON view_batches (counted_at);
