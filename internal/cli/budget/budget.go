// Package budget keeps the hourly budget of changes in files, so that running a scan again does not refill it.
package budget

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// Account is the budget of one Redis. No other process can open it until Close.
type Account struct {
	// Ledger holds the changes that had been made when the account was opened.
	Ledger v1alpha1.Ledger

	paths []string
	locks []*flock.Flock
}

// Open locks and reads the files of a Redis that goes by several names. Each name has a file in the
// user's state folder. Where they differ, the one that has spent more counts.
func Open(names []string) (*Account, error) {
	dir, err := stateDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("the hourly budget needs a folder: %w; set XDG_STATE_HOME to one that lasts", err)
	}
	a := &Account{}
	for _, path := range pathsOf(dir, names) {
		if err := a.add(path); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	return a, nil
}

// Peek returns the ledger that Open would, for a dry run. It locks and writes nothing, and passes over what it cannot read.
func Peek(names []string) (ledger v1alpha1.Ledger) {
	dir, err := stateDir()
	if err != nil {
		return ledger
	}
	for _, path := range pathsOf(dir, names) {
		if stored, err := read(path); err == nil {
			ledger = merge(ledger, stored, time.Now())
		}
	}
	return ledger
}

func pathsOf(dir string, names []string) (paths []string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		sum := sha256.Sum256([]byte(name))
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("%x.json", sum[:12])))
	}
	return paths
}

func stateDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "cacheguard"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "cacheguard"), err
}

func (a *Account) add(path string) error {
	lock := flock.New(path + ".lock") // The file itself is replaced by each save.
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("locking the hourly budget: %w", err)
	} else if !locked {
		return errors.New("another scan with --enforce is running against this Redis: wait for it to end")
	}
	a.paths, a.locks = append(a.paths, path), append(a.locks, lock)
	stored, err := read(path)
	if err != nil {
		return err
	}
	now := time.Now()
	a.Ledger = merge(a.Ledger, stored, now)
	// An entry that was dated in the future counts for an hour from now, and must not start again with each run.
	if current := stored.At(now); !reflect.DeepEqual(current, stored) {
		return save(path, current)
	}
	return nil
}

func read(path string) (ledger v1alpha1.Ledger, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ledger, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &ledger)
	}
	if err != nil {
		return ledger, fmt.Errorf("reading the hourly budget in %s: %w; deleting that file refills the budget", path, err)
	}
	return ledger, nil
}

// merge joins the ledgers that one Redis has under two names.
func merge(a, b v1alpha1.Ledger, now time.Time) v1alpha1.Ledger {
	b = b.At(now)
	merged := larger(a, b, now)
	merged.Offenders = moreOffenders(a, b, now)
	return merged
}

// moreOffenders returns, for each rule, the offenders of the ledger that has more of them.
func moreOffenders(a, b v1alpha1.Ledger, now time.Time) []v1alpha1.OffenderEntry {
	bHasMore := func(entry v1alpha1.OffenderEntry) bool {
		return b.OffendersOf(entry.Rule, now).Keys > a.OffendersOf(entry.Rule, now).Keys
	}
	entries := slices.DeleteFunc(slices.Clone(a.Offenders), bHasMore)
	for _, entry := range b.Offenders {
		if bHasMore(entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// larger returns a with whatever more b has spent, dated as b's last change. The two mostly record the
// same changes, so their sum would count those twice.
func larger(a, b v1alpha1.Ledger, now time.Time) v1alpha1.Ledger {
	aUnlinks, aRepairs := a.Spent(now)
	bUnlinks, bRepairs := b.Spent(now)
	switch {
	case aUnlinks >= bUnlinks && aRepairs >= bRepairs:
		return a
	case bUnlinks >= aUnlinks && bRepairs >= aRepairs:
		return b
	}
	return a.With(b.Entries[len(b.Entries)-1].Time.Time, max(bUnlinks-aUnlinks, 0), max(bRepairs-aRepairs, 0))
}

// Save stores a ledger under every name, in files that a crash leaves whole.
func (a *Account) Save(_ context.Context, ledger v1alpha1.Ledger) error {
	for _, path := range a.paths {
		if err := save(path, ledger); err != nil {
			return err
		}
	}
	return nil
}

func save(path string, ledger v1alpha1.Ledger) error {
	text, err := json.Marshal(ledger)
	if err == nil {
		err = renameio.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("saving the hourly budget: %w", err)
	}
	return nil
}

// Close releases the locks.
func (a *Account) Close() error {
	var errs []error
	for _, lock := range a.locks {
		errs = append(errs, lock.Unlock())
	}
	return errors.Join(errs...)
}
