package store

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"
	"github.com/pressly/goose/v3/lock"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

// On PostgreSQL each file runs whole and in a transaction, so none may have a Down section.
//
//go:embed migrations/*.sql
var embedded embed.FS

var migrations, _ = fs.Sub(embedded, "migrations") // The name is valid.

// A replica asks for the migration lock each lockPoll, for up to lockWait.
const lockPoll, lockWait = 100 * time.Millisecond, 5 * time.Minute

var errLocked = fmt.Errorf("another session holds the migration lock. If no other mall is starting, end that session: "+
	"SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND objid = %d AND granted "+
	"AND database = (SELECT oid FROM pg_database WHERE datname = current_database())", lock.DefaultLockID)

func migrateSQLite(ctx context.Context, db *sql.DB) error {
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, migrations, without("*.postgres.sql"))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// migratePostgres keeps goose's table and the id of its lock, but applies the files itself. goose would hold the
// lock for the session, and behind a pooler the next statement may run in another.
func migratePostgres(ctx context.Context, db *sql.DB) error {
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations, without("*.sqlite.sql"))
	if err != nil {
		return err
	}
	current, _, err := provider.GetVersions(ctx) // It creates the table of versions if need be.
	if err != nil {
		return err
	}
	for _, source := range provider.ListSources() {
		if source.Version <= current {
			continue
		}
		if err := applyWhenUnlocked(ctx, db, source); err != nil {
			return fmt.Errorf("migration %s: %w", source.Path, err)
		}
	}
	return nil
}

// applyWhenUnlocked waits for the lock outside any transaction, where it takes none of a pooler's server connections.
func applyWhenUnlocked(ctx context.Context, db *sql.DB, source *goose.Source) error {
	waiting, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	for {
		err := inTransaction(ctx, db, func(ctx context.Context, tx *sql.Tx) error { return apply(ctx, tx, source) })
		if !errors.Is(err, errLocked) || !bounded.Sleep(waiting, lockPoll) {
			return err
		}
	}
}

// apply runs a migration, unless another replica has. It takes the lock for the transaction.
func apply(ctx context.Context, tx *sql.Tx, source *goose.Source) error {
	script, fileErr := fs.ReadFile(migrations, source.Path)
	versions, storeErr := database.NewStore(database.DialectPostgres, goose.DefaultTablename)
	if err := errors.Join(fileErr, storeErr); err != nil {
		return err
	}
	// At a stricter level, which may be the default, the transaction could miss what the last holder committed.
	if _, err := tx.ExecContext(ctx, statement("read_committed")); err != nil {
		return err
	}
	var locked bool
	if err := tx.QueryRowContext(ctx, statement("try_migration_lock"), lock.DefaultLockID).Scan(&locked); err != nil || !locked {
		return cmp.Or(err, errLocked)
	}
	current, err := versions.GetLatestVersion(ctx, tx)
	if err != nil || current >= source.Version {
		return err
	}
	if _, err := tx.ExecContext(ctx, string(script)); err != nil {
		return err
	}
	return versions.Insert(ctx, tx, database.InsertRequest{Version: source.Version})
}

// without leaves out the migrations that are written for the other database.
func without(pattern string) goose.ProviderOption {
	names, _ := fs.Glob(migrations, pattern) // The pattern is valid.
	return goose.WithExcludeNames(names)
}
