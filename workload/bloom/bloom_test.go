package bloom_test

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/bloom"
	"cacheguard.dev/cacheguard/workload/cache"
)

var _ = Describe("A filter", func() {
	for _, flavor := range fixture.Flavors {
		It("is built once for all replicas, in one key with a TTL, on "+string(flavor), func() {
			server, t := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: flavor}), newTable(500)
			a, b := start(server.Client, t.config()), start(server.Client, t.config())
			a.expectSound(t)
			b.expectSound(t)
			Expect(t.scans.Load()).To(BeEquivalentTo(1))
			Expect(server.Client.Keys(ctx, "*").Result()).To(ConsistOf(key))
			Expect(b.verdict(1001)).To(Equal(bloom.Absent))
			t.insert(1001)
			Expect(a.Add(ctx, 1001)).To(Succeed())
			Expect(b.verdict(1001)).NotTo(Equal(bloom.Absent))
			Expect(server.Client.TTL(ctx, key).Result()).To(BeNumerically("~", 24*time.Hour, time.Hour))
			Expect(server.Client.StrLen(ctx, key).Result()).To(BeNumerically("~", 120<<10, 1<<10))
		})
	}

	It("is not built again by a replica that found it missing a moment ago", func() {
		server, t, late := startRedis(), newTable(100), newGate()
		config := t.config()
		count, first := config.Count, atomic.Pointer[gate]{}
		first.Store(late)
		config.Count = func(ctx context.Context) (int64, error) {
			first.Swap(nil).pass(ctx)
			return count(ctx)
		}
		slow := start(server.Client, config)
		Eventually(late.reached).Should(BeClosed())
		start(server.Client, t.config()).expectSound(t)
		close(late.opened)
		slow.expectSound(t)
		Expect(t.scans.Load()).To(BeEquivalentTo(1))
	})

	DescribeTable("passes absent ids at no more than the policy's rate when full", func(capacity, rate int) {
		t := newTable(int64(capacity))
		config := t.config()
		config.Options = bloom.Options{Capacity: capacity, FalsePositivesPerMillion: rate}
		f := start(startRedis().Client, config)
		Expect(f.Wait(ctx)).To(Succeed())
		Expect(f.MayContain(ctx, span(0, 5000))).NotTo(ContainElement(false))
		Expect(f.passRate(100_000)).To(And(BeNumerically("<=", rate), BeNumerically(">", rate/2)))
	},
		Entry("1% of 100,000", 100_000, 10_000),
		Entry("0.1%, uploaded in several pieces", 200_000, 1000),
		Entry("half", 5000, 500_000),
	)

	It("is rebuilt larger when outgrown, and stronger when the options ask", func() {
		server, t := startRedis(), newTable(100)
		config := t.config()
		config.Options.Capacity = 200
		f := start(server.Client, config)
		f.expectSound(t)
		t.insert(span(100, 2000)...)
		Expect(f.Add(ctx, span(100, 2000)...)).To(Succeed())
		Eventually(f.passRate).WithArguments(int64(2000)).Should(BeNumerically("<=", 10_000))
		f.expectSound(t)

		size := func() int64 { return server.Client.StrLen(ctx, key).Val() }
		before := size()
		Expect(f.SetOptions(bloom.Options{Capacity: 200, FalsePositivesPerMillion: 1})).To(Succeed())
		Eventually(size).Should(BeNumerically(">", 2*before))
		f.expectSound(t)
	})

	It("is renewed before it expires, and answers meanwhile", func() {
		server, t := startRedis(), newTable(100)
		f := start(server.Client, t.config())
		f.expectSound(t)
		gate := t.holdNext()
		Expect(server.Client.Expire(ctx, key, time.Hour).Err()).To(Succeed())
		Eventually(gate.reached).Should(BeClosed())
		Expect(f.verdict(stranger)).To(Equal(bloom.Absent))
		close(gate.opened)
		Eventually(func() time.Duration { return server.Client.TTL(ctx, key).Val() }).Should(BeNumerically(">", 23*time.Hour))
	})

	It("rules out absent ids on a Cluster, and lets a cache serve a new id at once", func() {
		cluster, t, registry := fixture.StartCluster(GinkgoTB()), newTable(100), prometheus.NewRegistry()
		config := t.config()
		config.Registerer = registry
		f := start(cluster.Client, config)
		Expect(f.Wait(ctx)).To(Succeed())
		Expect(f.MayContain(ctx, span(0, 1000))).To(Equal(append(slices.Repeat([]bool{true}, 100), make([]bool, 900)...)))
		Expect(fixture.Metric(GinkgoTB(), registry, "cacheguard_bloom_checks_total", "absent")).To(Equal(900.0))
		Expect(fixture.Metric(GinkgoTB(), registry, "cacheguard_bloom_checks_total", "maybe")).To(Equal(100.0))

		c, err := cache.New(cluster.Client, cache.Config[int64, int64]{
			Prefix: "product:", Filter: f.MayContain, RedisTimeout: fixture.Patience,
			Load: func(_ context.Context, id int64) (int64, error) { return id, nil },
		})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(c.Close)
		t.insert(500)
		Expect(f.Add(ctx, 500)).To(Succeed())
		Expect(c.Invalidate(ctx, 500)).To(Succeed())
		Expect(c.Get(ctx, 500)).To(BeEquivalentTo(500))
	})

	It("refuses bad settings", func() {
		client := startRedis().Client
		for cause, spoil := range map[string]func(*bloom.Config[int64]){
			"Key":                      func(c *bloom.Config[int64]) { c.Key = "bf:{a}" },
			"Count":                    func(c *bloom.Config[int64]) { c.Count = nil },
			"Capacity is -1":           func(c *bloom.Config[int64]) { c.Options.Capacity = -1 },
			"FalsePositivesPerMillion": func(c *bloom.Config[int64]) { c.Options.FalsePositivesPerMillion = 1e6 },
		} {
			config := newTable(1).config()
			spoil(&config)
			Expect(bloom.New(client, config)).Error().To(MatchError(ContainSubstring(cause)))
		}
	})
})
