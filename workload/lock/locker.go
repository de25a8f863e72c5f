// Package lock provides leased locks in Redis that renew themselves, say when they are lost, and carry
// fencing tokens. It runs Redlock when given several independent servers.
//
// A lock saves duplicate work. It cannot alone protect data: a holder may be paused past its lease, and a
// Redis that fails over or evicts keys may grant a lock twice. Have the store that is being protected
// refuse a token lower than one it has seen, or make the work safe to repeat.
package lock

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/internal/keyname"
	"cacheguard.dev/cacheguard/workload/internal/option"
)

var (
	// ErrHeld means that somebody else holds the lock.
	ErrHeld = errors.New("the lock is held")
	// ErrLost means that the lock ran out or was taken away before its release.
	ErrLost = errors.New("the lock was lost")
)

const (
	minLease     = 100 * time.Millisecond
	maxNameBytes = 512
	firstBackoff = 4 * time.Millisecond
	maxBackoff   = 250 * time.Millisecond
)

// Options configure a Locker. The zero value is ready to use.
type Options struct {
	// Lease is how long a lock outlives a holder that has died. The default is 10s, the least 100ms.
	Lease time.Duration
	// Timeout is how long one server may take to answer. The default is 1s. A third of Lease is used if
	// that is shorter.
	Timeout time.Duration
	// Registerer receives the metrics. Nil means none.
	Registerer prometheus.Registerer
}

// Locker grants locks by name. It is safe for concurrent use and needs no closing.
type Locker struct {
	clients        []redis.UniversalClient
	lease, timeout time.Duration
	metrics        *metrics
	clock          clockwork.Clock
	// invalid is why New refused its options. Every request for a lock returns it.
	invalid error
}

// New returns a locker on one Redis: standalone, Sentinel or Cluster. It does not contact Redis. If the options
// are invalid, or the metrics cannot be registered, every request for a lock returns that error.
func New(client redis.UniversalClient, options Options) *Locker {
	l, err := newLocker([]redis.UniversalClient{client}, options)
	if err != nil {
		return &Locker{invalid: err}
	}
	return l
}

// NewRedlock returns a locker whose locks are held on a majority of three or more independent servers.
func NewRedlock(clients []redis.UniversalClient, options Options) (*Locker, error) {
	if len(clients) < 3 {
		return nil, fmt.Errorf("lock: Redlock needs at least 3 independent servers to outlive one, and got %d", len(clients))
	}
	return newLocker(slices.Clone(clients), options)
}

func newLocker(clients []redis.UniversalClient, options Options) (*Locker, error) {
	lease, timeout := cmp.Or(options.Lease, 10*time.Second), cmp.Or(options.Timeout, time.Second)
	if err := cmp.Or(option.AtLeast("Lease", lease, minLease), option.AtLeast("Timeout", timeout, 0)); err != nil {
		return nil, fmt.Errorf("lock: %w", err)
	}
	metrics, err := newMetrics(options.Registerer)
	if err != nil {
		return nil, fmt.Errorf("lock: %w", err)
	}
	return &Locker{clients: clients, lease: lease, timeout: min(timeout, lease/3), metrics: metrics, clock: clockwork.NewRealClock()}, nil
}

// TryAcquire takes the lock if it is free, and otherwise returns ErrHeld. See Acquire.
func (l *Locker) TryAcquire(ctx context.Context, name string) (*Lock, error) {
	if l.invalid != nil {
		return nil, l.invalid
	}
	lock, err := l.attempt(ctx, name)
	return lock, l.record(name, err)
}

// Acquire waits for the lock until ctx ends, and then returns an error that is both ErrHeld and the
// context's. If Redis does not answer, it returns that error without waiting. Waiters are not served in order.
//
// ctx bounds only the wait: the lock renews itself until Release is called.
func (l *Locker) Acquire(ctx context.Context, name string) (*Lock, error) {
	if l.invalid != nil {
		return nil, l.invalid
	}
	start := time.Now()
	defer func() { l.metrics.wait.Observe(time.Since(start).Seconds()) }()
	lock, err := l.attempt(ctx, name)
	for backoff := firstBackoff; errors.Is(err, ErrHeld); backoff = min(2*backoff, maxBackoff) {
		bounded.Sleep(ctx, backoff/2+mathrand.N(backoff/2))
		lock, err = l.attempt(ctx, name)
		if err != nil && ctx.Err() != nil {
			return nil, l.record(name, fmt.Errorf("%w: %w", ErrHeld, ctx.Err()))
		}
	}
	return lock, l.record(name, err)
}

// Do waits for the lock, runs work and releases the lock. work's context ends with ctx, or when the lock is
// lost. Do returns work's error, joined with ErrLost if the lock was lost meanwhile.
func (l *Locker) Do(ctx context.Context, name string, work func(ctx context.Context, token int64) error) error {
	return runLocked(ctx, l.Acquire, name, work)
}

// TryDo is Do, but returns ErrHeld where Do would wait.
func (l *Locker) TryDo(ctx context.Context, name string, work func(ctx context.Context, token int64) error) error {
	return runLocked(ctx, l.TryAcquire, name, work)
}

func (l *Locker) attempt(ctx context.Context, name string) (*Lock, error) {
	// A name that starts with } would leave the key without a hash tag, apart from its fence.
	if name == "" || len(name) > maxNameBytes || strings.HasPrefix(name, "}") {
		return nil, fmt.Errorf("a name must be 1 to %d bytes and not start with }", maxNameBytes)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// An attempt that was cut short could not undo itself, and would block others for a whole lease.
	ctx = context.WithoutCancel(ctx)
	c := &claim{Locker: l, key: keyname.Lock(name), holder: rand.Text()}
	if err := c.acquire(ctx); err != nil {
		return nil, err
	}
	return hold(ctx, name, c), nil
}

// record counts a request for a lock by its result, and names the lock in its error.
func (l *Locker) record(name string, err error) error {
	switch {
	case err == nil:
		l.metrics.acquisitions.WithLabelValues("acquired").Inc()
		return nil
	case errors.Is(err, ErrHeld):
		l.metrics.acquisitions.WithLabelValues("held").Inc()
	default:
		l.metrics.acquisitions.WithLabelValues("error").Inc()
	}
	return fmt.Errorf("acquiring lock %.80q: %w", name, err)
}
