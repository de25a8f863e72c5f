package cache

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
)

func TestCache(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	SetDefaultEventuallyPollingInterval(5 * time.Millisecond)
	RunSpecs(t, "cache")
}

var ctx = context.Background()

// patientLease outlasts a stall, and yet a test can wait for it to expire.
const patientLease = fixture.Patience / 3

type product struct {
	ID    int64  `json:"id"`
	Name  string `json:"name,omitempty"`
	Price int    `json:"price"`
}

type config = Config[int64, product]

// database holds product 1001 at a price of 100, counts queries, and can hold one back.
type database struct {
	rows    sync.Map
	queries atomic.Int64
	gate    atomic.Pointer[gate]
}

type gate struct{ reached, opened chan struct{} }

func newDatabase() *database {
	db := &database{}
	db.set(1001, 100)
	return db
}

func (db *database) set(id int64, price int) { db.rows.Store(id, product{ID: id, Price: price}) }

// holdNext makes the next query stop, after it has read its row, until the gate is opened.
func (db *database) holdNext() *gate {
	g := &gate{make(chan struct{}), make(chan struct{})}
	db.gate.Store(g)
	return g
}

func (db *database) load(ctx context.Context, id int64) (product, error) {
	db.queries.Add(1)
	row, found := db.rows.Load(id)
	if g := db.gate.Swap(nil); g != nil {
		close(g.reached)
		select {
		case <-g.opened:
		case <-ctx.Done():
			return product{}, ctx.Err()
		}
	}
	if !found {
		return product{}, ErrNotFound
	}
	return row.(product), nil
}

// replica is a cache with its own client, clock and metrics, as another process would have.
type replica struct {
	*Cache[int64, product]
	db       *database
	clock    *testClock
	registry *prometheus.Registry
}

func connect(addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: fixture.Patience})
	DeferCleanup(client.Close)
	return client
}

func startReplica(client redis.UniversalClient, db *database, changes ...func(*config)) replica {
	GinkgoHelper()
	r := replica{db: db, clock: &testClock{}, registry: prometheus.NewRegistry()}
	c := config{
		Prefix: "product:", Load: db.load, RedisTimeout: fixture.Patience, Registerer: r.registry,
		Logger: slog.New(slog.NewTextHandler(GinkgoWriter, nil)),
	}
	c.Options.LoadLease = patientLease
	for _, change := range changes {
		change(&c)
	}
	var err error
	r.Cache, err = newWithClock(client, c, r.clock.now)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(r.Close)
	return r
}

func with(options Options) func(*config) {
	options.LoadLease = cmp.Or(options.LoadLease, patientLease)
	return func(c *config) { c.Options = options }
}

// impatient is for replicas that call a Redis which does not answer. On a busy machine, any of their reads may
// go to the database.
func impatient(c *config) { c.RedisTimeout = 500 * time.Millisecond }

func (r replica) price(id int64) (int, error) {
	p, err := r.Get(ctx, id)
	return p.Price, err
}

func (r replica) tier(id int64) Tier {
	_, tier, _ := r.Lookup(ctx, id)
	return tier
}

// priceLater starts a read of product 1001, and returns where its price will arrive.
func (r replica) priceLater() <-chan int {
	prices := make(chan int, 1)
	go func() {
		defer GinkgoRecover()
		price, err := r.price(1001)
		Expect(err).NotTo(HaveOccurred())
		prices <- price
	}()
	return prices
}

func (r replica) change(id int64, price int) error {
	r.db.set(id, price)
	return r.Invalidate(ctx, id)
}

// warm reads an id until the in-process tier holds it.
func (r replica) warm(id int64) {
	GinkgoHelper()
	Eventually(r.tier).WithArguments(id).Should(Equal(TierLocal))
}

// warmAndSync is warm, and also waits out the reports of earlier writes, which would drop the entry.
func (r replica) warmAndSync(id int64) {
	GinkgoHelper()
	r.warm(id)
	r.awaitHeartbeat()
	r.warm(id)
}

// metric returns the sum of a counter or gauge over its labels.
func (r replica) metric(name string) (sum float64) {
	return fixture.Metric(GinkgoTB(), r.registry, "cacheguard_cache_"+name)
}

func startRedis(args ...string) *fixture.Redis {
	return fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Args: args})
}

// holds returns a function that reads a key, and gives "" if there is none.
func holds(client redis.Cmdable, key string) func() string {
	return func() string { return client.Get(ctx, key).Val() }
}
