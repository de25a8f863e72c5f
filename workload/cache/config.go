package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/ident"
	"cacheguard.dev/cacheguard/workload/internal/option"
)

// ID is any string or integer type that identifies a value.
type ID = ident.ID

// Config says what a Cache holds. Prefix and Load are required.
type Config[K ID, V any] struct {
	// Prefix starts every key: with "product:", id 1001 is kept at product:1001. It holds no braces.
	Prefix string

	// Load reads one value from the database, and returns ErrNotFound if there is none. Its context
	// carries the values of the first caller's, but outlives it: other callers share the load.
	Load func(ctx context.Context, id K) (V, error)

	// LoadMany, if set, replaces Load when several values are wanted at once. It leaves out absent ids.
	// With it, reads of different ids that come together also share their calls to Redis, and one load: its
	// context has the values of one caller's, and its error goes to them all.
	LoadMany func(ctx context.Context, ids []K) (map[K]V, error)

	// Filter, if set, is asked about ids that Redis does not hold. Those for which it returns false are
	// not found, with no load and no key written. A bloom.Filter's MayContain fits.
	Filter func(ctx context.Context, ids []K) []bool

	// Options are the settings that SetOptions can change later.
	Options Options

	// RedisTimeout is the longest wait for Redis before a read goes to the database, or Invalidate
	// fails. Default: 1s.
	RedisTimeout time.Duration

	// LoadTimeout is the longest that a load, with any wait for another replica's, may take. Default: 1m.
	LoadTimeout time.Duration

	// Registerer takes the metrics, which are labelled with Prefix. Default: none.
	Registerer prometheus.Registerer

	// Logger reports lost connections and failed background work. Default: slog.Default().
	Logger *slog.Logger
}

// Off turns off Options.Jitter or Options.LocalSize, for which zero means the default.
const Off = -1

// Options are the settings that can change while a Cache runs. A zero field has its default.
type Options struct {
	// TTL is the shortest lifetime of a value in Redis. Default: 5m.
	TTL time.Duration
	// Jitter is the most that is added to TTL, at random, or Off. Default: a fifth of TTL.
	Jitter time.Duration
	// NullTTL is how long an absent id is remembered. Default: 30s.
	NullTTL time.Duration
	// LoadLease is how long other replicas wait for a loader that has died. Default: 3s.
	LoadLease time.Duration
	// LocalSize is the size in bytes of the in-process tier, or Off. Default: 64 MiB.
	LocalSize int64
}

// complete fills in the defaults and checks the result, except for Options.
func (c Config[K, V]) complete() (Config[K, V], error) {
	switch {
	case c.Prefix == "" || strings.ContainsAny(c.Prefix, "{}"):
		return c, fmt.Errorf(`cache: Prefix is %q: it must be text without braces, such as "product:"`, c.Prefix)
	case c.Load == nil:
		return c, errors.New("cache: Load is required")
	}
	if err := cmp.Or(option.AtLeast("RedisTimeout", c.RedisTimeout, 0), option.AtLeast("LoadTimeout", c.LoadTimeout, 0)); err != nil {
		return c, fmt.Errorf("cache: %w", err)
	}
	c.RedisTimeout = cmp.Or(c.RedisTimeout, time.Second)
	c.LoadTimeout = cmp.Or(c.LoadTimeout, time.Minute)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("cache", c.Prefix)
	return c, nil
}

// complete fills in the defaults, puts 0 for Off, and checks the result.
func (o Options) complete() (Options, error) {
	o.TTL = cmp.Or(o.TTL, 5*time.Minute)
	o.Jitter = cmp.Or(o.Jitter, o.TTL/5)
	o.NullTTL = cmp.Or(o.NullTTL, 30*time.Second)
	o.LoadLease = cmp.Or(o.LoadLease, 3*time.Second)
	o.LocalSize = cmp.Or(o.LocalSize, 64<<20)
	if o.Jitter == Off {
		o.Jitter = 0
	}
	if o.LocalSize == Off {
		o.LocalSize = 0
	}
	return o, cmp.Or(
		option.Between("TTL", o.TTL, time.Millisecond, maxTTL),
		option.Between("Jitter", o.Jitter, 0, maxTTL),
		option.Between("NullTTL", o.NullTTL, time.Millisecond, maxTTL),
		option.AtLeast("LoadLease", o.LoadLease, 100*time.Millisecond),
		option.AtLeast("LocalSize", o.LocalSize, 0),
	)
}

// maxTTL keeps sums of times from overflowing.
const maxTTL = 100 * 365 * 24 * time.Hour

// lifetime returns the TTL to give a value, or the marker of an id that was not found.
func (o *Options) lifetime(found bool) time.Duration {
	if !found {
		return o.NullTTL
	}
	return o.TTL + rand.N(o.Jitter+1)
}

// refreshWindow is the last part of a value's life, in which a read has it loaded again.
func (o *Options) refreshWindow() time.Duration { return o.TTL / 5 }
