// Package mall is a small shop built on the workload packages. This package only puts its parts together.
package mall

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/limit"
	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/mall/breaker"
	"cacheguard.dev/cacheguard/workload/mall/catalog"
	"cacheguard.dev/cacheguard/workload/mall/lab"
	"cacheguard.dev/cacheguard/workload/mall/orders"
	"cacheguard.dev/cacheguard/workload/mall/sales"
	"cacheguard.dev/cacheguard/workload/mall/session"
	"cacheguard.dev/cacheguard/workload/mall/stock"
	"cacheguard.dev/cacheguard/workload/mall/store"
	"cacheguard.dev/cacheguard/workload/mall/traffic"
	"cacheguard.dev/cacheguard/workload/mall/web"
	"cacheguard.dev/cacheguard/workload/policy"
	"cacheguard.dev/cacheguard/workload/queue"
)

// DefaultPayWithin is how long an order may stay unpaid, unless Options say otherwise.
const DefaultPayWithin = 15 * time.Minute

const (
	demoQueryDelay = 30 * time.Millisecond
	// A dead replica's locks and jobs pass to another after this long.
	lease = 5 * time.Second
)

// Options configure a Mall. Redis, Database and Policy are required.
type Options struct {
	// Redis needs ContextTimeoutEnabled. The mall adds its breaker to it as a hook, so give each mall its own.
	Redis redis.UniversalClient
	// Database is a postgres:// URL or the path of a SQLite file.
	Database string
	// DatabaseSource names the flag or variable that gave it, for errors.
	DatabaseSource string
	Policy         *policy.Watcher
	// AdminToken opens the admin routes.
	AdminToken string
	// Demo opens the admin routes and the lab to everybody, seeds three products and slows product queries.
	Demo bool
	// PayWithin is how long an order may stay unpaid.
	PayWithin time.Duration
	// RedisTimeout is how long a step waits for Redis before it does without. The breaker opens after twice
	// that. Default: 1s.
	RedisTimeout time.Duration
	// Registerer receives the metrics. Nil: none.
	Registerer prometheus.Registerer
	Logger     *slog.Logger
}

// Mall is one running replica, and the handler of its public port.
type Mall struct {
	http.Handler

	parts      web.Options
	breaker    breaker.Breaker
	unpaid     *queue.Delay
	events     *queue.Stream
	stop       context.CancelFunc
	background sync.WaitGroup
	// closeTimeout is how long Close waits for Redis.
	closeTimeout time.Duration
}

// Start opens the database and starts the background work. Redis may be down. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Mall, error) {
	options.Logger, options.PayWithin = cmp.Or(options.Logger, slog.Default()), cmp.Or(options.PayWithin, DefaultPayWithin)
	options.RedisTimeout = cmp.Or(options.RedisTimeout, time.Second)
	db, err := openStore(ctx, options)
	if err != nil {
		return nil, err
	}
	m := &Mall{closeTimeout: 2 * options.RedisTimeout}
	options.Redis.AddHook(&m.breaker)
	if err := m.assemble(db, options); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if options.Demo {
		m.parts.Lab = lab.New(lab.Options{Redis: options.Redis, Store: db, Catalog: m.parts.Catalog, Policy: options.Policy.Current, Logger: options.Logger})
	}
	m.Handler = web.New(m.parts)
	m.startBackground(ctx, options)
	return m, nil
}

func openStore(ctx context.Context, options Options) (*store.Store, error) {
	pool := options.Policy.Current().Spec.Mall.Pool
	settings := store.Options{Source: options.DatabaseSource, PoolSize: int(pool.Size), PoolWait: pool.Wait.Std(), Registerer: options.Registerer}
	if options.Demo {
		settings.ProductDelay = demoQueryDelay
	}
	db, err := store.Open(ctx, options.Database, settings)
	if err != nil || !options.Demo {
		return db, err
	}
	if err := errors.Join(
		db.SeedProduct(ctx, store.Product{ID: 1001, Name: "phone case", PriceCents: 2900}, 100),
		db.SeedProduct(ctx, store.Product{ID: 1002, Name: "charger", PriceCents: 5900}, 80),
		db.SeedProduct(ctx, store.Product{ID: 1003, Name: "cable", PriceCents: 1900}, 200),
	); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (m *Mall) assemble(db *store.Store, o Options) (err error) {
	queueing := queue.Options{Workers: 4, Lease: lease, Registerer: o.Registerer, Logger: o.Logger}
	m.unpaid, err = queue.NewDelay(o.Redis, "unpaid", queueing)
	if err != nil {
		return err
	}
	m.events, err = queue.NewStream(o.Redis, "sales", queueing)
	if err != nil {
		return err
	}
	limiter, err := limit.New(o.Redis, limit.Options{Registerer: o.Registerer, Logger: o.Logger})
	if err != nil {
		return err
	}
	products, err := catalog.New(o.Redis, catalog.Config{
		Store: db, Bloom: o.Policy.Current().Bloom(catalog.Prefix), RedisTimeout: o.RedisTimeout, Registerer: o.Registerer, Logger: o.Logger,
	})
	if err != nil {
		return err
	}
	if err := o.Policy.OnChange(func(p *policy.Policy) error {
		limits := p.Limit()
		limits.Timeout = o.RedisTimeout
		return errors.Join(limiter.Update(limits), products.SetOptions(p.Cache(catalog.Prefix), p.Bloom(catalog.Prefix)))
	}); err != nil {
		products.Close()
		return err
	}
	gate, locker := stock.NewGate(o.Redis, "stock:"), lock.New(o.Redis, lock.Options{Lease: lease, Timeout: o.RedisTimeout, Registerer: o.Registerer})
	editor := catalog.NewEditor(catalog.EditorOptions{
		Store: db, Redis: o.Redis, Catalog: products, Gate: gate, Breaker: &m.breaker, Timeout: 2 * o.RedisTimeout,
	})
	salesStats := sales.New(o.Redis, db, locker, m.events)
	m.parts = web.Options{
		Store: db, Catalog: products, Editor: editor, Sales: salesStats, Limiter: limiter,
		Desk: orders.NewDesk(orders.Options{
			Store: db, Redis: o.Redis, Gate: gate, Locker: locker, RedisTimeout: o.RedisTimeout,
			PayWithin: o.PayWithin, Sold: salesStats.Publish, Restocked: editor.Deliver,
		}),
		Sessions: session.New(o.Redis, time.Now), Traffic: traffic.New(o.Redis, db, locker),
		AdminToken: o.AdminToken, Demo: o.Demo, Registerer: o.Registerer, Logger: o.Logger,
	}
	return nil
}

// Close ends the background work, hands the last views to Redis and closes the database. Call it after the
// last request. It leaves the Redis client open.
func (m *Mall) Close() error {
	m.parts.Desk.Wait()
	m.stop()
	m.background.Wait()
	// The breaker may be open, if only because a relay was stopped in mid-call. Views can go to a stale Redis.
	ctx, cancel := context.WithTimeout(breaker.Bypass(context.Background()), m.closeTimeout)
	defer cancel()
	if err := m.parts.Traffic.Push(ctx); err != nil {
		m.parts.Logger.Warn("The last views are lost", "error", err)
	}
	m.parts.Catalog.Close()
	return m.parts.Store.Close()
}
