package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// connector opens connections to PostgreSQL. A pooler such as PgBouncer may run each transaction in another
// session, which it shares with other clients, so behind one nothing is set or prepared for the session.
type connector struct {
	direct, pooled driver.Connector
	foundPooler    atomic.Bool
}

func newConnector(config pgx.ConnConfig) *connector {
	unprepared := config
	unprepared.DefaultQueryExecMode = pgx.QueryExecModeExec
	return &connector{direct: stdlib.GetConnector(config), pooled: stdlib.GetConnector(unprepared)}
}

func (c *connector) Driver() driver.Driver { return c.direct.Driver() }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	if c.foundPooler.Load() {
		return c.connectPooled(ctx)
	}
	conn, err := c.direct.Connect(ctx)
	if err != nil {
		return nil, err
	}
	own, err := setUpOwnSession(ctx, conn.(*stdlib.Conn).Conn())
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if own {
		return conn, nil
	}
	c.foundPooler.Store(true)
	_ = conn.Close() // It holds nothing.
	return c.connectPooled(ctx)
}

// setUpOwnSession limits idle transactions if the session belongs to this connection, and reports whether it does.
// At login a server gives its process id, for cancelling queries. A pooler has no one process, and makes an id up.
func setUpOwnSession(ctx context.Context, conn *pgx.Conn) (bool, error) {
	result, err := conn.Exec(ctx, statement("limit_idle_session"), pgx.QueryExecModeExec, int64(conn.PgConn().PID()))
	return result.RowsAffected() == 1, err
}

func (c *connector) connectPooled(ctx context.Context) (driver.Conn, error) {
	conn, err := c.pooled.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return pooledConn{conn.(*stdlib.Conn)}, nil
}

// pooledConn is a connection to a pooler.
type pooledConn struct{ *stdlib.Conn }

// BeginTx sets the idle limit in the message that starts the transaction, so that it is never open without one.
func (c pooledConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if options != (driver.TxOptions{}) {
		return nil, errors.New("transaction options are not supported behind a pooler")
	}
	conn := c.Conn.Conn()
	if conn.IsClosed() {
		return nil, driver.ErrBadConn
	}
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: statement("begin_with_idle_limit")})
	if err != nil {
		return nil, err
	}
	return pooledTx{ctx, tx}, nil
}

// pooledTx gives a transaction of pgx the methods that database/sql calls.
type pooledTx struct {
	ctx context.Context
	tx  pgx.Tx
}

func (t pooledTx) Commit() error   { return t.tx.Commit(t.ctx) }
func (t pooledTx) Rollback() error { return t.tx.Rollback(t.ctx) }
