package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"time"
)

const queryTimeout = 10 * time.Second

type urgentKey struct{}

// Urgent marks work that goes ahead of waiting callers. The outbox needs it: a flood of reads while Redis
// is out of use must not hold up the very work that brings Redis back.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// read runs work, which must use one connection at a time, within the pool's bounds and a time limit. The name
// labels it in metrics and errors.
func (s *Store) read(ctx context.Context, name string, work func(context.Context) error) error {
	pool := s.pool
	if ctx.Value(urgentKey{}) != nil {
		pool = nil // It then waits inside database/sql, for the very next connection.
	}
	err := pool.do(ctx, func() error {
		// Interrupting a query costs its connection, so a caller who leaves does not cancel it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
		defer cancel()
		s.queries.WithLabelValues(name).Inc()
		return work(ctx)
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sql.ErrNoRows):
		return ErrNotFound
	default:
		return fmt.Errorf("database query %s: %w", name, err)
	}
}

// writeStatement is read for work that changes the database with a single statement.
func (s *Store) writeStatement(ctx context.Context, name string, work func(context.Context) error) error {
	return s.writer.do(ctx, func() error { return s.read(ctx, name, work) })
}

// write runs work in a transaction, which is durable once write returns nil.
func (s *Store) write(ctx context.Context, name string, work func(context.Context, *sql.Tx) error) error {
	return s.writeStatement(ctx, name, func(ctx context.Context) error { return inTransaction(ctx, s.db, work) })
}

// inTransaction commits what work does, unless that fails.
func inTransaction(ctx context.Context, db *sql.DB, work func(context.Context, *sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It does nothing after a commit.
	if err := work(ctx, tx); err != nil {
		return err
	}
	return tx.Commit()
}

// executor is the database or a transaction.
type executor interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// collect returns a query's rows. fields lists where a row's columns go.
func collect[T any](ctx context.Context, db executor, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var row T
	all, columns := []T{}, fields(&row)
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// list is read for one query.
func list[T any](ctx context.Context, s *Store, name string, fields func(*T) []any, query string, args ...any) (all []T, err error) {
	err = s.read(ctx, name, func(ctx context.Context) error {
		all, err = collect(ctx, s.db, fields, query, args...)
		return err
	})
	return all, err
}

// first turns the result of list into its first row, or ErrNotFound.
func first[T any](all []T, err error) (row T, _ error) {
	if err != nil || len(all) == 0 {
		return row, cmp.Or(err, ErrNotFound)
	}
	return all[0], nil
}

func column[T any](value *T) []any { return []any{value} }

// tuples returns the placeholders for count arguments, width to a row: "($1,$2),($3,$4)".
func tuples(count, width int) string {
	text := make([]byte, 0, 8*count)
	for i := range count {
		before := ",$"
		if i%width == 0 {
			before = "),($"
		}
		text = strconv.AppendInt(append(text, before...), int64(i+1), 10)
	}
	return string(bytes.TrimPrefix(text, []byte("),"))) + ")"
}

// withList puts a list of one value or more in place of a query's %s, and returns the arguments too. It repeats the
// last value up to a power of two, because each connection prepares and keeps a statement for each length.
func withList[T any](query string, values []T) (string, []any) {
	args := make([]any, 1<<bits.Len(uint(len(values)-1)))
	for i := range args {
		args[i] = values[min(i, len(values)-1)]
	}
	return fmt.Sprintf(query, tuples(len(args), len(args))), args
}

// insertRows runs the named statement, whose %s stands for rows of the given width, and returns how many it wrote.
func insertRows(ctx context.Context, db executor, name string, width int, args []any) (int, error) {
	result, err := db.ExecContext(ctx, fmt.Sprintf(statement(name), tuples(len(args), width)), args...)
	if err != nil {
		return 0, err
	}
	written, err := result.RowsAffected()
	return int(written), err
}
