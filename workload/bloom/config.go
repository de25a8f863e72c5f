package bloom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/ident"
	"cacheguard.dev/cacheguard/workload/internal/keyname"
	"cacheguard.dev/cacheguard/workload/internal/option"
)

// ID is any string or integer type that identifies a row.
type ID = ident.ID

// Config says what a Filter holds. Key, Scan and Count are required.
type Config[K ID] struct {
	// Key is the filter's key in Redis, such as "bf:product_id". It holds no braces, and is no key of a cache.
	Key string

	// Scan calls add once for each id in the database, from one goroutine at a time.
	Scan func(ctx context.Context, add func(id K)) error

	// Count returns a number that rises by one with each new id, to notice those created without Add. Best
	// is a counter that a trigger raises. The number of rows will do, but is slow, and a deletion can hide
	// a creation. It is called up to twelve times a second, less often if it is slow, and concurrently.
	Count func(ctx context.Context) (int64, error)

	// Options are the settings that SetOptions can change later.
	Options Options

	// RedisTimeout is the longest wait for Redis before Add fails, and for Redis or Count before a check
	// gives Unknown. Default: 1s.
	RedisTimeout time.Duration

	// Registerer takes the metrics, which are labelled with Key. Default: none.
	Registerer prometheus.Registerer

	// Logger hears of rebuilds and failed audits. Default: slog.Default().
	Logger *slog.Logger
}

// Options size a Filter. A zero field has its default.
type Options struct {
	// Capacity is how many ids the filter is sized for, up to 100 million. A filter that outgrows it is
	// rebuilt with room for twice its ids. Default: 100,000.
	Capacity int
	// FalsePositivesPerMillion is how many of a million absent ids may pass, up to 500,000. Default: 10,000.
	FalsePositivesPerMillion int
}

const maxCapacity = 100_000_000

// complete fills in the defaults and checks the result, except for Options.
func (c Config[K]) complete() (Config[K], error) {
	switch {
	case c.Key == "" || strings.ContainsAny(c.Key, "{}"):
		return c, fmt.Errorf(`bloom: Key is %q: it must be text without braces, such as "bf:product_id"`, c.Key)
	case keyname.IsCount(c.Key):
		return c, fmt.Errorf(`bloom: Key is %q, which is how a rate limit names its keys: give one that does not start with "rate:"`, c.Key)
	case c.Scan == nil || c.Count == nil:
		return c, errors.New("bloom: Scan and Count are required")
	}
	if err := option.AtLeast("RedisTimeout", c.RedisTimeout, 0); err != nil {
		return c, fmt.Errorf("bloom: %w", err)
	}
	c.RedisTimeout = cmp.Or(c.RedisTimeout, time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("filter", c.Key)
	return c, nil
}

// complete fills in the defaults and checks the result.
func (o Options) complete() (Options, error) {
	o.Capacity = cmp.Or(o.Capacity, 100_000)
	o.FalsePositivesPerMillion = cmp.Or(o.FalsePositivesPerMillion, 10_000)
	return o, cmp.Or(
		option.Between("Capacity", o.Capacity, 1, maxCapacity),
		option.Between("FalsePositivesPerMillion", o.FalsePositivesPerMillion, 1, 500_000),
	)
}
