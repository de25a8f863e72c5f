// Package workload_test checks what the five packages have in common.
package workload_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/bloom"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/limit"
	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/queue"
)

func TestWorkload(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "workload")
}

var (
	ctx    = context.Background()
	logger = slog.New(slog.DiscardHandler)
)

// opener makes one package's object with a duration as one of its options, and uses it once. It returns the
// object's Close, if it has one.
type opener func(redis.UniversalClient, time.Duration, prometheus.Registerer) (closer func(), err error)

func openCache(client redis.UniversalClient, timeout time.Duration, registerer prometheus.Registerer) (func(), error) {
	c, err := cache.New(client, cache.Config[int, int]{
		Prefix: "price:", RedisTimeout: timeout, Registerer: registerer, Logger: logger,
		Load: func(context.Context, int) (int, error) { return 7, nil },
	})
	if err != nil {
		return nil, err
	}
	DeferCleanup(c.Close)
	_, err = c.Get(ctx, 1)
	return c.Close, err
}

func openFilter(client redis.UniversalClient, timeout time.Duration, registerer prometheus.Registerer) (func(), error) {
	f, err := bloom.New(client, bloom.Config[int]{
		Key: "bf:ids", RedisTimeout: timeout, Registerer: registerer, Logger: logger,
		Scan: func(context.Context, func(int)) error { return nil }, Count: func(context.Context) (int64, error) { return 0, nil },
	})
	if err != nil {
		return nil, err
	}
	DeferCleanup(f.Close)
	f.Check(ctx, 1)
	return f.Close, nil
}

func openLimiter(client redis.UniversalClient, timeout time.Duration, registerer prometheus.Registerer) (func(), error) {
	l, err := limit.New(client, limit.Options{Rules: []limit.Rule{{Name: "ip", Requests: 5, Per: time.Hour}}, Timeout: timeout, Registerer: registerer})
	if err == nil {
		_, err = l.Allow("ip", "ann")
	}
	return nil, err
}

func openLocker(client redis.UniversalClient, timeout time.Duration, registerer prometheus.Registerer) (func(), error) {
	l := lock.New(client, lock.Options{Lease: time.Hour, Timeout: timeout, Registerer: registerer})
	return nil, l.Do(ctx, "job", func(context.Context, int64) error { return nil })
}

func openQueue(client redis.UniversalClient, lease time.Duration, registerer prometheus.Registerer) (func(), error) {
	q, err := queue.NewStream(client, "jobs", queue.Options{Lease: lease, Registerer: registerer})
	if err == nil {
		err = q.Publish(ctx, queue.Job{ID: time.Now().String()})
	}
	return nil, err
}

var _ = DescribeTableSubtree("The package", func(name string, open opener, option, counter string, closes bool) {
	var client *redis.Client
	var registry *prometheus.Registry
	counter = "cacheguard_" + name + "_" + counter
	BeforeEach(func() {
		client, registry = fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}).Client, prometheus.NewRegistry()
	})
	mustOpen := func() func() {
		GinkgoHelper()
		closer, err := open(client, fixture.Patience, registry)
		Expect(err).NotTo(HaveOccurred())
		return closer
	}

	It("refuses an option that is out of range, names it, and leaves nothing behind", func() {
		Expect(open(client, -time.Second, registry)).Error().To(MatchError(HavePrefix("%s: %s is -1s: it must be ", name, option)))
		Expect(registry.Gather()).To(BeEmpty())
		Expect(client.DBSize(ctx).Result()).To(BeZero())
	})

	It("counts two objects together in one registry", func() {
		mustOpen()
		mustOpen()
		Expect(fixture.Metric(GinkgoTB(), registry, counter)).To(Equal(2.0))
	})

	It("returns an error when something else has taken a metric's name", func() {
		registry.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: counter, Help: "Somebody else's."}))
		Expect(open(client, fixture.Patience, registry)).Error().To(MatchError(And(HavePrefix(name+": registering the metrics"), ContainSubstring(counter))))
		Expect(registry.Gather()).To(HaveLen(1))
	})

	if closes {
		It("keeps the metrics until the last object that counts in them is closed", func() {
			closeFirst, closeSecond := mustOpen(), mustOpen()
			closeFirst()
			closeFirst()
			Expect(fixture.Metric(GinkgoTB(), registry, counter)).To(Equal(2.0))
			closeSecond()
			Expect(registry.Gather()).To(BeEmpty())
		})
	}
},
	func(name string, _ opener, _, _ string, _ bool) string { return name },
	Entry(nil, "cache", opener(openCache), "RedisTimeout", "reads_total", true),
	Entry(nil, "bloom", opener(openFilter), "RedisTimeout", "checks_total", true),
	Entry(nil, "limit", opener(openLimiter), "Timeout", "requests_total", false),
	Entry(nil, "lock", opener(openLocker), "Timeout", "acquisitions_total", false),
	Entry(nil, "queue", opener(openQueue), "Lease", "jobs_total", false),
)
