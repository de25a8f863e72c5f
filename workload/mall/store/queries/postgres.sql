-- name: limit_idle_session
-- A replica that freezes inside a transaction must not keep a product's row from the others.
-- Returns no row, and sets nothing, unless the session is that of process $1.
SELECT set_config('idle_in_transaction_session_timeout', '10s', false) WHERE pg_backend_pid() = $1::bigint

-- name: begin_with_idle_limit
BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'

-- name: read_committed
SET TRANSACTION ISOLATION LEVEL READ COMMITTED

-- name: try_migration_lock
SELECT pg_try_advisory_xact_lock($1)
