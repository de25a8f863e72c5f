package mall_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/mall"
	"cacheguard.dev/cacheguard/workload/mall/stock"
	"cacheguard.dev/cacheguard/workload/mall/store"
	"cacheguard.dev/cacheguard/workload/policy"
)

var (
	ctx      = context.Background()
	postgres *fixture.Postgres
)

func TestMall(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "Mall")
}

var _ = BeforeSuite(func() { postgres = fixture.StartPostgres(GinkgoTB()) })

const adminToken = "let-me-in"

// site is a Redis, a database and a policy, on which replicas run. They wait patiently for both servers, so that a
// machine that stalls is not taken for an outage. But after any stall of a second, their caches rightly read around
// Redis for a while: see leasedQueries and awaitCached.
type site struct {
	redis   *fixture.Redis
	options mall.Options
	policy  string
}

func sqliteFile() string { return filepath.Join(GinkgoT().TempDir(), "a mall?#%.db") }

func newPostgres() string { return postgres.NewDatabase() }

// pastPooler leads from the URL of a database behind PgBouncer to its own, which the specs' own SQL takes.
var pastPooler = map[string]string{}

func newPooledPostgres() string {
	direct := newPostgres()
	pooled := fixture.StartPgBouncer(GinkgoTB(), postgres).URL(direct)
	pastPooler[pooled] = direct
	return pooled
}

// onEachDatabase declares the specs in body once for SQLite, once for PostgreSQL, and once for each of more.
func onEachDatabase(text string, body func(database func() string), more ...TableEntry) bool { //nolint:unparam // A top-level var needs a value.
	return DescribeTableSubtree(text, body, Entry("on SQLite", sqliteFile), Entry("on PostgreSQL", newPostgres), more)
}

// andPgBouncer is for the specs that between them run every query.
var andPgBouncer = Entry("behind PgBouncer", newPooledPostgres)

func newSite(database string) *site {
	s := &site{
		redis:   fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}),
		options: mall.Options{Database: database, AdminToken: adminToken, RedisTimeout: fixture.Patience},
		policy:  filepath.Join(GinkgoT().TempDir(), "guard.yaml"),
	}
	s.setPolicy("")
	return s
}

// setPolicy writes a manifest with the given fields of a spec, in YAML's flow style.
func (s *site) setPolicy(fields string) {
	const manifest = "apiVersion: cacheguard.dev/v1alpha1\nkind: CacheGuard\nmetadata: {name: shop}\nspec: {redis: {addresses: ['redis:6379']}, %s}\n"
	if !strings.Contains(fields, "mall:") {
		fields = "mall: {pool: {wait: 1m}}, " + fields
	}
	Expect(os.WriteFile(s.policy, fmt.Appendf(nil, manifest, fields), 0o600)).To(Succeed())
}

// replica is a running mall, and a visitor of it who has no session.
type replica struct {
	*visitor
	metrics prometheus.Gatherer
	mall    *mall.Mall
	policy  *policy.Watcher
	stop    func()
}

func (s *site) start() *replica { return s.startOn(at(s.redis.Addr)).awaitRedis() }

// startBehindProxy starts a replica whose way to Redis can be broken.
func (s *site) startBehindProxy() (*replica, *fixture.Proxy) {
	proxy := fixture.StartProxy(GinkgoTB(), s.redis.Addr)
	return s.startOn(at(proxy.Addr)).awaitRedis(), proxy
}

func at(addrs ...string) redisconn.Target {
	return redisconn.Target{Addresses: addrs, Timeout: fixture.Patience}
}

func (s *site) startOn(target redisconn.Target) *replica {
	GinkgoHelper()
	running, stop := context.WithCancel(ctx)
	options, registry := s.options, prometheus.NewRegistry()
	options.Redis, options.Registerer, options.Logger = target.Client(), registry, slog.New(slog.NewTextHandler(GinkgoWriter, nil))
	options.Policy = must(policy.Watch(running, s.policy, policy.Options{Logger: options.Logger, Interval: 20 * time.Millisecond}))
	shop := must(mall.Start(ctx, options))
	server := httptest.NewServer(shop)
	r := &replica{visitor: &visitor{url: server.URL}, metrics: registry, mall: shop, policy: options.Policy, stop: sync.OnceFunc(func() {
		server.Close()
		stop()
		Expect(shop.Close()).To(Succeed())
		Expect(options.Redis.Close()).To(Succeed())
	})}
	DeferCleanup(r.stop)
	return r
}

func (r *replica) metric(name string, labels ...string) int {
	return int(fixture.Metric(GinkgoTB(), r.metrics, "cacheguard_"+name, labels...))
}

func (r *replica) queries(name string) int { return r.metric("mall_database_queries_total", name) }

// leasedQueries counts the replicas' queries for products, less one for each time that a cache says it did without
// Redis. A stall can lower the result but never raise it, so one run of a spec can be held to an upper limit.
func leasedQueries(replicas ...*replica) (count int) {
	for _, r := range replicas {
		count += r.queries("product")
		count -= r.metric("cache_unleased_loads_total") + r.metric("cache_redis_errors_total")
	}
	return count
}

// misses counts the reads that have got past Redis, to the Bloom filter or straight to the database.
func (r *replica) misses() int {
	return r.metric("bloom_checks_total") + r.metric("cache_unleased_loads_total")
}

// awaitCached reads a product until Redis holds it.
func (s *site) awaitCached(r *replica, id int64) {
	GinkgoHelper()
	Eventually(func() string { r.price(id); return s.value("product:%d", id) }).Should(ContainSubstring("priceCents"))
}

func (r *replica) breakerOpen() bool { return r.metric("mall_breaker_open") == 1 }

// awaitRedis waits until the replica uses Redis, and its Bloom filter answers reads.
func (r *replica) awaitRedis() *replica {
	GinkgoHelper()
	absent := int64(-1)
	Eventually(func() bool {
		before := r.metric("bloom_checks_total", "absent")
		absent--
		r.get("/api/products/%d", absent)
		return !r.breakerOpen() && r.metric("bloom_checks_total", "absent") > before
	}).WithPolling(50 * time.Millisecond).Should(BeTrue())
	return r
}

// store opens the database as a replica would that dies before it tells Redis anything.
func (s *site) store() *store.Store {
	db := must(store.Open(ctx, s.options.Database, store.Options{PoolSize: 2, PoolWait: fixture.Patience}))
	DeferCleanup(db.Close)
	return db
}

// sql connects to a site's database, once its tables exist.
func (s *site) sql() *sql.DB {
	s.store()
	return s.connect()
}

func (s *site) connect() *sql.DB {
	driver, source := "pgx", cmp.Or(pastPooler[s.options.Database], s.options.Database)
	if filepath.IsAbs(source) {
		driver, source = "sqlite", (&url.URL{Scheme: "file", Path: source, RawQuery: "_pragma=busy_timeout(60000)"}).String()
	}
	db := must(sql.Open(driver, source))
	DeferCleanup(db.Close)
	return db
}

// importProducts adds products 1 to count behind the mall's back.
func (s *site) importProducts(count, stock int) {
	must(s.sql().Exec("INSERT INTO products (id, name, price_cents, stock) SELECT n, 'item ' || n, 100, $2 FROM generate_series(1, $1::int) n", count, stock))
}

// stallProducts makes every query for products wait until the returned function is called.
func (s *site) stallProducts() (resume func()) { return s.stall("LOCK TABLE products") }

// stallWrites is stallProducts for changes and orders alone.
func (s *site) stallWrites() (resume func()) { return s.stall("LOCK TABLE products IN EXCLUSIVE MODE") }

func (s *site) stall(lock string) (resume func()) {
	tx := must(s.sql().Begin())
	must(tx.Exec(lock))
	resume = sync.OnceFunc(func() { Expect(tx.Rollback()).To(Succeed()) })
	DeferCleanup(resume)
	return resume
}

// gate returns a stock gate that knows a product's stock.
func (s *site) gate(id int64) *stock.Gate {
	GinkgoHelper()
	gate := stock.NewGate(s.redis.Client, "stock:")
	Expect(gate.Reserve(ctx, id, "opening", 1)).Error().To(MatchError(stock.ErrStale))
	Expect(gate.Settle(ctx, "opening", must(s.store().Stock(ctx, id)))).To(Succeed())
	return gate
}

// value returns a string from Redis, or "" if there is none.
func (s *site) value(format string, args ...any) string {
	GinkgoHelper()
	value, err := s.redis.Client.Get(ctx, fmt.Sprintf(format, args...)).Result()
	Expect(err).To(Or(Succeed(), MatchError(redis.Nil)))
	return value
}

func (s *site) flush() { Expect(s.redis.Client.FlushAll(ctx).Err()).To(Succeed()) }

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// together runs work for 0 to count-1 at once, and returns the results.
func together[T any](count int, work func(i int) T) []T {
	results := make([]T, count)
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() {
			defer GinkgoRecover()
			results[i] = work(i)
		})
	}
	running.Wait()
	return results
}

// meanwhile starts work, and returns a function that waits for its result.
func meanwhile[T any](work func() T) func() T {
	result := make(chan T, 1)
	go func() { result <- together(1, func(int) T { return work() })[0] }()
	return func() T { return <-result }
}
