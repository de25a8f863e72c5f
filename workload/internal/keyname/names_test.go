package keyname_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/bloom"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/limit"
	"cacheguard.dev/cacheguard/workload/lock"
)

func TestKeyName(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "keyname")
}

var (
	ctx    = context.Background()
	logger = slog.New(slog.NewTextHandler(GinkgoWriter, nil))
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// newCache returns a cache in which each id is its own value.
func newCache[K cache.ID](client redis.UniversalClient, prefix string) (*cache.Cache[K, K], error) {
	c, err := cache.New(client, cache.Config[K, K]{
		Prefix: prefix, RedisTimeout: fixture.Patience, Logger: logger,
		Load: func(_ context.Context, id K) (K, error) { return id, nil },
	})
	if err == nil {
		DeferCleanup(c.Close)
	}
	return c, err
}

func newFilter(client redis.UniversalClient, key string) (*bloom.Filter[int], error) {
	f, err := bloom.New(client, bloom.Config[int]{
		Key: key, RedisTimeout: fixture.Patience, Logger: logger,
		Scan: func(context.Context, func(int)) error { return nil }, Count: func(context.Context) (int64, error) { return 0, nil },
	})
	if err == nil {
		DeferCleanup(f.Close)
	}
	return f, err
}

// store has the cache load an id, and checks that Redis then holds it.
func store(c *cache.Cache[string, string], id string) {
	GinkgoHelper()
	Expect(c.Get(ctx, id)).To(Equal(id))
	_, tier, err := c.Lookup(ctx, id)
	Expect(err).NotTo(HaveOccurred())
	Expect(tier).To(Equal(cache.TierRedis))
}

var _ = Describe("Packages that share a Redis", func() {
	DescribeTable("leave alone a lock that is named after a cached key or a filter", func(deployment string) {
		client := fixture.StartDeployment(GinkgoTB(), deployment).Client
		locker := lock.New(client, lock.Options{Lease: 3 * fixture.Patience, Timeout: fixture.Patience})
		names := []string{"product:1001", "bf:product_id"}
		for _, name := range names {
			DeferCleanup(must(locker.TryAcquire(ctx, name)).Release)
		}

		products := must(newCache[string](client, "product:"))
		store(products, "1001")
		Expect(products.Invalidate(ctx, "1001")).To(Succeed())
		Expect(must(newFilter(client, "bf:product_id")).Wait(ctx)).To(Succeed())

		for _, name := range names {
			Expect(locker.TryAcquire(ctx, name)).Error().To(MatchError(lock.ErrHeld), name)
		}
	}, Entry("on one server", string(fixture.Redis8)), Entry("on a Cluster", "cluster"))

	Context("on one server", func() {
		var server *fixture.Redis
		BeforeEach(func() { server = fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}) })

		It("need no right to a key outside their own prefix", func() {
			Expect(server.Client.Do(ctx, "ACL", "SETUSER", "shop", "on", ">secret", "~product:*", "~bf:product_id*", "&*", "+@all").Err()).To(Succeed())
			client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "shop", Password: "secret"})
			DeferCleanup(client.Close)
			products := must(newCache[string](client, "product:"))
			Expect(products.Invalidate(ctx, "1001")).To(Succeed())
			store(products, "1001")
			Expect(must(newFilter(client, "bf:product_id")).Wait(ctx)).To(Succeed())
		})

		DescribeTable("keep a rate limit's count apart from a cache", func(prefix, id, rule, who string) {
			options := limit.Options{Rules: []limit.Rule{{Name: rule, Requests: 1, Per: time.Hour}}, Timeout: fixture.Patience}
			Expect(must(must(limit.New(server.Client, options)).Allow(rule, who)).Allowed).To(BeTrue())

			c := must(newCache[string](server.Client, prefix))
			Expect(c.Invalidate(ctx, id)).To(Succeed())
			store(c, id)

			Expect(must(must(limit.New(server.Client, options)).Allow(rule, who)).Allowed).To(BeFalse())
			Expect(server.Client.FlushAll(ctx).Err()).To(Succeed())
		},
			Entry("whose id completes the count's name", "rate:", "ip:ann", "ip", "ann"),
			Entry("whose prefix names the rule", "rate:ip:", "ann", "ip", "ann"),
			Entry("whose prefix is shorter", "r", "ate:ip:ann", "ip", "ann"),
			Entry("when the client is named after the value", "rate:ip:", "ann", "ip", "ann%"),
			Entry("when the client is named after the lease", "rate:", "eur", "lease", "{rate:eur}"),
		)

		It("refuse a filter that is named as a rate limit's count", func() {
			Expect(newFilter(server.Client, "rate:ip:all")).Error().To(MatchError(ContainSubstring("rate limit")))
		})

		It("refuse a filter whose key a cache can use, whichever comes first", func() {
			const overlap = `the Bloom filter's key "user:ids" is also a key of the cache "user:"`
			users := must(newCache[string](server.Client, "user:"))
			Expect(newFilter(server.Client, "user:ids")).Error().To(MatchError(ContainSubstring(overlap)))
			users.Close()
			must(newFilter(server.Client, "user:ids"))
			Expect(newCache[string](server.Client, "user:")).Error().To(MatchError(ContainSubstring(overlap)))
			Expect(newCache[int](server.Client, "user:")).Error().NotTo(HaveOccurred(), "no number is spelled ids")
		})
	})
})
