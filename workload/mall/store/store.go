// Package store is the mall's database, the one source of truth: SQLite or PostgreSQL, with one set of
// queries. It knows nothing of Redis.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	_ "modernc.org/sqlite" // Registers the driver.
)

// ErrNotFound means that there is no such product or order.
var ErrNotFound = errors.New("not found")

//go:embed migrations/*.sql
var migrations embed.FS

// Options configure a Store.
type Options struct {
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
	pool         *turnstile
	writer       *turnstile // Nil on PostgreSQL. SQLite has one writer, and its own wait for it polls.
	productDelay time.Duration
	queries      *prometheus.CounterVec
}

// Open connects to a postgres:// URL, or opens or creates a SQLite file, and brings its schema up to date.
func Open(ctx context.Context, location string, options Options) (*Store, error) {
	s := &Store{pool: newTurnstile(options.PoolSize, options.PoolWait), productDelay: options.ProductDelay}
	s.queries = promauto.With(options.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "cacheguard_mall_database_queries_total",
		Help: "Queries and transactions sent to the database, by name.",
	}, []string{"query"})
	open := s.openPostgres
	if isFile(location) {
		open = s.openSQLite
	}
	files, _ := fs.Sub(migrations, "migrations") // The name is valid.
	provider, err := open(location, files)
	if err != nil {
		return nil, err
	}
	s.db.SetMaxOpenConns(options.PoolSize)
	s.db.SetMaxIdleConns(options.PoolSize)
	s.db.SetConnMaxIdleTime(time.Minute)
	if _, err := provider.Up(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing the database: %w", err), s.Close())
	}
	return s, nil
}

func (s *Store) openPostgres(location string, files fs.FS) (*goose.Provider, error) {
	config, err := parsePostgres(location)
	if err != nil {
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = queryTimeout
	}
	// A replica that freezes inside a transaction must not keep a product's row from the others.
	const limitIdling = "SET idle_in_transaction_session_timeout = '10s'"
	s.db = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, limitIdling)
		return err
	}))
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300)) // Replicas start together.
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, s.db, files, goose.WithSessionLocker(locker), without(files, "*.sqlite.sql"))
}

func (s *Store) openSQLite(path string, files fs.FS) (*goose.Provider, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_txlock=immediate" +
		"&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
	if s.db, err = sql.Open("sqlite", source.String()); err != nil {
		return nil, err
	}
	if err := s.db.Ping(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", describeFile(path), err), s.Close())
	}
	s.writer = newTurnstile(1, s.pool.wait)
	return goose.NewProvider(goose.DialectSQLite3, s.db, files, without(files, "*.postgres.sql"))
}

// without leaves out the migrations that are written for the other database.
func without(files fs.FS, pattern string) goose.ProviderOption {
	names, _ := fs.Glob(files, pattern) // The pattern is valid.
	return goose.WithExcludeNames(names)
}

// Close closes every connection.
func (s *Store) Close() error { return s.db.Close() }
