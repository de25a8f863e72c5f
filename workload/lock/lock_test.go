package lock_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/lock"
)

func TestLock(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "lock")
}

const key = "lock:{job}"

// patient options keep a busy machine from passing for an outage.
var patient = lock.Options{Lease: 3 * fixture.Patience, Timeout: fixture.Patience}

// acquire takes the lock "job", trying again where a short lease made a busy machine time out.
func acquire(ctx context.Context, locker *lock.Locker) (held *lock.Lock) {
	GinkgoHelper()
	Eventually(func() (err error) { held, err = locker.TryAcquire(ctx, "job"); return err }).Should(Succeed())
	DeferCleanup(func() { _ = held.Release() })
	return held
}

// expectExclusion has each locker do several pieces of work under one lock.
func expectExclusion(ctx context.Context, lockers ...*lock.Locker) {
	GinkgoHelper()
	var inside, lastToken, done atomic.Int64
	var group sync.WaitGroup
	for _, locker := range lockers {
		group.Go(func() {
			defer GinkgoRecover()
			for range 5 {
				Expect(locker.Do(ctx, "job", func(_ context.Context, token int64) error {
					Expect(inside.Add(1)).To(BeEquivalentTo(1))
					Expect(lastToken.Swap(token)).To(BeNumerically("<", token))
					time.Sleep(time.Millisecond)
					inside.Add(-1)
					done.Add(1)
					return nil
				})).To(Succeed())
			}
		})
	}
	group.Wait()
	Expect(done.Load()).To(BeEquivalentTo(5 * len(lockers)))
}

var _ = Describe("A lock", func() {
	for _, name := range fixture.Deployments {
		It("excludes, with rising tokens, and outlasts a flush of scripts, on "+name, func(ctx SpecContext) {
			d := fixture.StartDeployment(GinkgoTB(), name)
			locker := lock.New(d.Client, patient)
			held := acquire(ctx, locker)
			d.FlushScripts()
			Expect(held.Release()).To(Succeed())
			expectExclusion(ctx, locker, locker, lock.New(d.Client, patient), lock.New(d.Client, patient))
			for _, odd := range []string{"a}b", "{", "{}", "\xff\n"} {
				Expect(locker.TryDo(ctx, odd, func(context.Context, int64) error { return nil })).To(Succeed())
			}
		})
	}

	It("is granted by a new master, with a higher token", func(ctx SpecContext) {
		d := fixture.StartDeployment(GinkgoTB(), "sentinel")
		locker := lock.New(d.Client, patient)
		before := acquire(ctx, locker)
		Expect(before.Release()).To(Succeed())
		d.Failover()
		Expect(d.Client.FlushAll(ctx).Err()).To(Succeed())
		Expect(acquire(ctx, locker).Token()).To(BeNumerically(">", before.Token()))
	})

	Context("on one server", func() {
		var server *fixture.Redis
		var proxy *fixture.Proxy
		var other *lock.Locker
		BeforeEach(func() {
			server = fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})
			proxy = fixture.StartProxy(GinkgoTB(), server.Addr)
			other = lock.New(server.Client, patient)
		})

		It("is refused while held, ends its context on release, and leaves only a key that expires", func(ctx SpecContext) {
			options, registry := patient, prometheus.NewRegistry()
			options.Registerer = registry
			locker := lock.New(server.Client, options)
			held := acquire(ctx, locker)
			Expect(locker.TryAcquire(ctx, "job")).Error().To(MatchError(lock.ErrHeld))
			Expect(fixture.Metric(GinkgoTB(), registry, "cacheguard_lock_held")).To(Equal(1.0))
			Expect(fixture.Metric(GinkgoTB(), registry, "cacheguard_lock_acquisitions_total", "held")).To(Equal(1.0))
			Expect(held.Release()).To(Succeed())
			Expect(held.Release()).To(Succeed())
			Expect(context.Cause(held.Context())).To(MatchError(context.Canceled))
			Expect(fixture.Metric(GinkgoTB(), registry, "cacheguard_lock_held")).To(BeZero())
			Expect(server.Client.Keys(ctx, "*").Val()).To(ConsistOf(key + ":fence"))
			Expect(server.Client.PTTL(ctx, key+":fence").Val()).To(BeNumerically(">", 0))
		})

		It("costs two calls to take and free, and one to be refused", func(ctx SpecContext) {
			Expect(acquire(ctx, other).Release()).To(Succeed()) // Redis now knows the scripts.
			Expect(server.Client.ConfigResetStat(ctx).Err()).To(Succeed())
			held := acquire(ctx, other)
			Expect(other.TryAcquire(ctx, "job")).Error().To(MatchError(lock.ErrHeld))
			Expect(held.Release()).To(Succeed())
			Expect(server.Client.Info(ctx, "commandstats").Result()).To(ContainSubstring("cmdstat_evalsha:calls=3,"))
		})

		It("is waited for until the context ends, which does not end a lock that was granted", func(ctx SpecContext) {
			wait, cancel := context.WithCancel(ctx)
			held := acquire(wait, other)
			time.AfterFunc(200*time.Millisecond, cancel)
			Expect(other.Acquire(wait, "job")).Error().To(MatchError(context.Canceled))
			Expect(held.Context().Err()).NotTo(HaveOccurred())
		})

		It("renews itself past its lease", func(ctx SpecContext) {
			held := acquire(ctx, lock.New(server.Client, lock.Options{Lease: 3 * time.Second}))
			Consistently(func() error { _, err := other.TryAcquire(ctx, "job"); return err }, 4*time.Second, 100*time.Millisecond).Should(MatchError(lock.ErrHeld))
			Expect(held.Release()).To(Succeed())
		})

		It("passes from a holder that is cut off, who is told so and frees nobody's lock", func(ctx SpecContext) {
			first := acquire(ctx, lock.New(proxy.Client(GinkgoTB()), lock.Options{Lease: time.Second}))
			proxy.Partition()
			second, err := other.Acquire(ctx, "job")
			Expect(err).NotTo(HaveOccurred())
			Eventually(context.Cause).WithArguments(first.Context()).Should(MatchError(lock.ErrLost))
			Expect(second.Token()).To(BeNumerically(">", first.Token()))
			proxy.Heal()
			Expect(first.Release()).To(MatchError(lock.ErrLost))
			Expect(other.TryAcquire(ctx, "job")).Error().To(MatchError(lock.ErrHeld))
			Expect(second.Release()).To(Succeed())
		})

		It("ends the work whose key was taken away", func(ctx SpecContext) {
			locker := lock.New(server.Client, lock.Options{Lease: time.Second})
			Eventually(locker.Do).WithArguments(ctx, "job", func(working context.Context, _ int64) error {
				Expect(server.Client.Set(ctx, key, "theirs", 0).Err()).To(Succeed())
				<-working.Done()
				return nil
			}).Should(MatchError(lock.ErrLost))
			Expect(server.Client.Get(ctx, key).Val()).To(Equal("theirs"))
		})

		DescribeTable("tells a holder that releases before its next renewal", func(ctx SpecContext, command ...any) {
			Expect(other.Do(ctx, "job", func(context.Context, int64) error {
				return server.Client.Do(ctx, command...).Err()
			})).To(MatchError(lock.ErrLost))
		}, Entry("that Redis lost the key", "FLUSHALL"), Entry("that another holds it", "SET", key, "theirs"))

		It("is released when the work fails or panics", func(ctx SpecContext) {
			failure := errors.New("failed")
			Expect(other.Do(ctx, "job", func(context.Context, int64) error { return failure })).To(MatchError(failure))
			Expect(func() { _ = other.TryDo(ctx, "job", func(context.Context, int64) error { panic("boom") }) }).To(PanicWith("boom"))
			Expect(server.Client.Exists(ctx, key).Val()).To(BeZero())
		})

		It("is granted and released though the replies are lost", func(ctx SpecContext) {
			Expect(acquire(ctx, other).Release()).To(Succeed()) // Redis now knows the scripts.
			proxy.LoseReply(key)
			held, err := lock.New(proxy.Client(GinkgoTB()), patient).TryAcquire(ctx, "job")
			Expect(err).NotTo(HaveOccurred())
			proxy.LoseReply(key)
			Expect(held.Release()).To(Succeed())
			Expect(proxy.LostReplies()).To(Equal(2))
			Expect(server.Client.Exists(ctx, key).Val()).To(BeZero())
		})

		It("is not granted, or waited for, while Redis is silent", func(ctx SpecContext) {
			proxy.Partition()
			_, err := lock.New(proxy.Client(GinkgoTB()), lock.Options{Timeout: 50 * time.Millisecond}).Acquire(ctx, "job")
			Expect(err).To(MatchError(context.DeadlineExceeded))
			Expect(err).NotTo(MatchError(lock.ErrHeld))
		})

		DescribeTable("refuses a bad name", func(ctx SpecContext, name string) {
			Expect(other.Acquire(ctx, name)).Error().To(MatchError(ContainSubstring("a name must be")))
		}, Entry("empty", ""), Entry("without a hash tag", "}x"), Entry("too long", strings.Repeat("x", 513)))
	})
})

var _ = Describe("Redlock", func() {
	var servers []*fixture.Redis
	var locker *lock.Locker
	BeforeEach(func() {
		servers = nil
		var clients []redis.UniversalClient
		for range 3 {
			server := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})
			client := redis.NewClient(&redis.Options{Addr: server.Addr, MaxRetries: -1, DialerRetries: 1, ReadTimeout: fixture.Patience})
			DeferCleanup(client.Close)
			servers, clients = append(servers, server), append(clients, client)
		}
		Expect(lock.NewRedlock(clients[:2], patient)).Error().To(MatchError(ContainSubstring("at least 3")))
		var err error
		locker, err = lock.NewRedlock(clients, patient)
		Expect(err).NotTo(HaveOccurred())
	})

	It("excludes with one of three servers down, and grants nothing with two down", func(ctx SpecContext) {
		expectExclusion(ctx, locker, locker, locker)
		servers[0].Kill()
		expectExclusion(ctx, locker, locker, locker)
		servers[1].Kill()
		_, err := locker.Acquire(ctx, "job")
		Expect(err).To(HaveOccurred())
		Expect(err).NotTo(MatchError(lock.ErrHeld))
		Expect(servers[2].Client.Exists(ctx, key).Val()).To(BeZero())
	})

	It("keeps tokens rising when the server that was furthest ahead is gone", func(ctx SpecContext) {
		ahead := time.Now().Add(time.Hour).UnixMicro()
		Expect(servers[0].Client.Set(ctx, key+":fence", strconv.FormatInt(ahead, 10), 0).Err()).To(Succeed())
		first := acquire(ctx, locker)
		Expect(first.Token()).To(BeNumerically(">", ahead))
		Expect(first.Release()).To(Succeed())
		servers[0].Kill()
		Expect(acquire(ctx, locker).Token()).To(BeNumerically(">", first.Token()))
	})
})
