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

	"github.com/jonboulle/clockwork"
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

const (
	key   = "lock:{job}"
	lease = time.Hour
)

// patient options keep a busy machine from passing for an outage.
var patient = lock.Options{Lease: lease, Timeout: fixture.Patience}

// acquire takes the lock "job", which must be free.
func acquire(ctx context.Context, locker *lock.Locker) *lock.Lock {
	GinkgoHelper()
	held, err := locker.TryAcquire(ctx, "job")
	Expect(err).NotTo(HaveOccurred())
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
			Expect(server.Client.Info(ctx, "commandstats").Result()).To(And(ContainSubstring("cmdstat_evalsha:calls=2,"), ContainSubstring("cmdstat_eval:calls=1,")))
		})

		It("is waited for until the context ends, which does not end a lock that was granted", func(ctx SpecContext) {
			wait, cancel := context.WithCancel(ctx)
			held := acquire(wait, other)
			time.AfterFunc(200*time.Millisecond, cancel)
			Expect(other.Acquire(wait, "job")).Error().To(MatchError(context.Canceled))
			Expect(held.Context().Err()).NotTo(HaveOccurred())
		})

		Context("as its lease passes", func() {
			var clock *clockwork.FakeClock
			var locker *lock.Locker
			BeforeEach(func() {
				clock = clockwork.NewFakeClock()
				locker = lock.New(proxy.Client(GinkgoTB()), patient).WithClock(clock)
			})
			// awaitRenewal returns once a renewal has ended, and has set the timers of the next one and of the expiry.
			awaitRenewal := func(ctx context.Context) {
				GinkgoHelper()
				ctx, cancel := context.WithTimeout(ctx, fixture.Patience)
				defer cancel()
				Expect(clock.BlockUntilContext(ctx, 2)).To(Succeed(), "no renewal")
			}

			It("renews itself after each third of it", func(ctx SpecContext) {
				held := acquire(ctx, locker)
				Expect(server.Client.PTTL(ctx, key).Val()).To(BeNumerically("~", lease, lease/10))
				for range 6 {
					Expect(server.Client.PExpire(ctx, key, lease*2/3).Result()).To(BeTrue())
					clock.Advance(lease / 3)
					awaitRenewal(ctx)
					Expect(server.Client.PTTL(ctx, key).Val()).To(BeNumerically("~", lease, lease/10))
				}
				Expect(held.Context().Err()).NotTo(HaveOccurred())
				Expect(held.Release()).To(Succeed())
			})

			It("outlasts a renewal that fails", func(ctx SpecContext) {
				held := acquire(ctx, locker)
				Expect(server.Client.Do(ctx, "ACL", "SETUSER", "default", "-evalsha").Err()).To(Succeed())
				clock.Advance(lease / 3)
				awaitRenewal(ctx)
				Expect(server.Client.Do(ctx, "ACL", "SETUSER", "default", "+evalsha").Err()).To(Succeed())
				for range 3 {
					clock.Advance(lease / 3)
					awaitRenewal(ctx)
				}
				Expect(held.Release()).To(Succeed())
			})

			It("passes from a holder that is cut off, who is told so and frees nobody's lock", func(ctx SpecContext) {
				first := acquire(ctx, locker)
				proxy.Partition()
				clock.Advance(lease * 995 / 1000)
				Eventually(context.Cause).WithArguments(first.Context()).Should(MatchError(lock.ErrLost))
				Expect(server.Client.PExpire(ctx, key, 0).Result()).To(BeTrue())
				second := acquire(ctx, other)
				Expect(second.Token()).To(BeNumerically(">", first.Token()))
				proxy.Heal()
				Expect(first.Release()).To(MatchError(lock.ErrLost))
				Expect(other.TryAcquire(ctx, "job")).Error().To(MatchError(lock.ErrHeld))
				Expect(second.Release()).To(Succeed())
			})

			It("ends the work whose key was taken away, and leaves that key as it is", func(ctx SpecContext) {
				Expect(locker.Do(ctx, "job", func(working context.Context, _ int64) error {
					Expect(server.Client.Set(ctx, key, "theirs", 0).Err()).To(Succeed())
					clock.Advance(lease / 3)
					Eventually(context.Cause).WithArguments(working).Should(MatchError(lock.ErrLost))
					return nil
				})).To(MatchError(lock.ErrLost))
				Expect(server.Client.Get(ctx, key).Val()).To(Equal("theirs"))
				Expect(server.Client.PTTL(ctx, key).Val()).To(BeEquivalentTo(-1))
			})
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

// pausingClock lets two thirds of a lease pass each time that a locker asks how much of it is left.
type pausingClock struct{ *clockwork.FakeClock }

func (c pausingClock) Until(t time.Time) time.Duration {
	c.Advance(lease * 2 / 3)
	return c.FakeClock.Until(t)
}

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

	It("is held while a majority has it, and gives back a minority", func(ctx SpecContext) {
		Expect(servers[0].Client.Set(ctx, key, "theirs", 0).Err()).To(Succeed())
		clock := clockwork.NewFakeClock()
		held := acquire(ctx, locker.WithClock(clock))
		Expect(servers[1].Client.Set(ctx, key, "theirs", 0).Err()).To(Succeed())
		clock.Advance(lease / 3)
		Eventually(context.Cause).WithArguments(held.Context()).Should(MatchError(lock.ErrLost))
		Expect(held.Release()).To(MatchError(lock.ErrLost))
		Expect(locker.TryAcquire(ctx, "job")).Error().To(MatchError(lock.ErrHeld))
		Expect(servers[2].Client.Exists(ctx, key).Val()).To(BeZero())
	})

	It("grants nothing if its two rounds together outlast the lease, as another holder may have come between", func(ctx SpecContext) {
		_, err := locker.WithClock(pausingClock{clockwork.NewFakeClock()}).TryAcquire(ctx, "job")
		Expect(err).To(MatchError(ContainSubstring("the lease ran out")))
		for _, server := range servers {
			Expect(server.Client.Exists(ctx, key).Result()).To(BeZero())
		}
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
