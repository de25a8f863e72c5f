// Package store is the mall's database, the one source of truth: SQLite or PostgreSQL, with one set of
// queries. It knows nothing of Redis.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	_ "modernc.org/sqlite" // Registers the driver.

	"cacheguard.dev/cacheguard/workload/cache"
)

// ErrNotFound means that there is no such product or order. It is the error that a cache's loader must return.
var ErrNotFound = cache.ErrNotFound

// Options configure a Store.
type Options struct {
	// Source names the flag or variable that gave the location, for errors.
	Source string
	// PoolSize is the most connections to hold.
	PoolSize int
	// PoolWait is the longest that a caller waits for one before it gets ErrBusy.
	PoolWait time.Duration
	// ProductDelay is added to each query for products, so that load on the database shows in a demo.
	ProductDelay time.Duration
	// Registerer receives the metrics. Nil: none.
	Registerer prometheus.Registerer
}

// Store is an open, migrated database.
type Store struct {
	db           *sql.DB
	pool         *semaphore
	writer       *semaphore // Nil on PostgreSQL. SQLite allows one writer, and would have the others poll.
	productDelay time.Duration
	queries      *prometheus.CounterVec
}

// Open connects to a postgres:// URL, or opens or creates a SQLite file, and brings its schema up to date.
func Open(ctx context.Context, location string, options Options) (*Store, error) {
	s := &Store{pool: newSemaphore(options.PoolSize, options.PoolWait), productDelay: options.ProductDelay}
	s.queries = promauto.With(options.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "cacheguard_mall_database_queries_total",
		Help: "Queries and transactions sent to the database, by name.",
	}, []string{"query"})
	open := s.openPostgres
	if isFile(location) {
		open = s.openSQLite
	}
	options.Source = cmp.Or(options.Source, "the mall's options")
	if err := open(ctx, location, options); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) use(db *sql.DB, poolSize int) {
	s.db = db
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	db.SetConnMaxIdleTime(time.Minute)
}

func (s *Store) openPostgres(ctx context.Context, location string, options Options) error {
	config, err := parsePostgres(location)
	if err != nil {
		return fmt.Errorf("%s: %w", options.Source, err)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = queryTimeout
	}
	s.use(sql.OpenDB(newConnector(*config)), options.PoolSize)
	// Behind a pooler that allows no transaction, the mall would otherwise start and take no order.
	err = inTransaction(ctx, s.db, func(context.Context, *sql.Tx) error { return nil })
	if err == nil {
		err = migratePostgres(ctx, s.db)
	}
	if err != nil {
		return errors.Join(explain(config, options.Source, err), s.Close())
	}
	return nil
}

func (s *Store) openSQLite(ctx context.Context, path string, options Options) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_txlock=immediate" +
		"&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return err
	}
	s.use(db, options.PoolSize)
	s.writer = newSemaphore(1, s.pool.wait)
	if err := migrateSQLite(ctx, db); err != nil {
		return errors.Join(fmt.Errorf("%s: opening %s: %w", options.Source, describeFile(path), err), s.Close())
	}
	return nil
}

// Close closes every connection.
func (s *Store) Close() error { return s.db.Close() }
