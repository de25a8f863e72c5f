package bloom_test

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/bloom"
)

var _ = Describe("Under faults, a filter", func() {
	var server *fixture.Redis
	var t *table
	BeforeEach(func() { server, t = startRedis(), newTable(100) })

	throughProxy := func(config bloom.Config[int64]) (filter, *fixture.Proxy) {
		proxy := fixture.StartProxy(GinkgoTB(), server.Addr)
		f := start(proxy.Client(GinkgoTB()), config)
		f.expectSound(t)
		return f, proxy
	}

	DescribeTable("lets reads through and is rebuilt", func(damage string) {
		f := start(server.Client, t.config())
		f.expectSound(t)
		gate := t.holdNext()
		Expect(server.Client.Eval(ctx, damage+" return 1", []string{key}).Err()).To(Succeed())
		Expect(f.verdict(5)).To(Equal(bloom.Unknown))
		Expect(f.Add(ctx, 6)).To(Succeed())
		Eventually(gate.reached).Should(BeClosed())
		Expect(f.verdict(5)).To(Equal(bloom.Unknown))
		close(gate.opened)
		f.expectSound(t)
	},
		Entry("when evicted", `redis.call('DEL', KEYS[1])`),
		Entry("when cut short", `redis.call('SET', KEYS[1], redis.call('GETRANGE', KEYS[1], 0, 999))`),
		Entry("when replaced by a list", `redis.call('DEL', KEYS[1]) redis.call('RPUSH', KEYS[1], 1)`),
	)

	It("keeps an id that is created during a rebuild", func() {
		gate := t.holdNext()
		f := start(server.Client, t.config())
		Eventually(gate.reached).Should(BeClosed())
		Expect(server.Client.PTTL(ctx, draft).Result()).To(BeNumerically(">", 0))
		t.insert(1001)
		Expect(f.Add(ctx, 1001)).To(Succeed())
		close(gate.opened)
		f.expectSound(t)
		Expect(t.scans.Load()).To(BeEquivalentTo(1))
	})

	It("throws away a rebuild whose draft was evicted", func() {
		first := t.holdNext()
		f := start(server.Client, t.config())
		Eventually(first.reached).Should(BeClosed())
		Expect(server.Client.Del(ctx, draft).Result()).To(BeEquivalentTo(1))
		second := t.holdNext()
		close(first.opened)
		Eventually(second.reached).Should(BeClosed())
		Expect(server.Client.Exists(ctx, key).Result()).To(BeZero())
		close(second.opened)
		f.expectSound(t)
	})

	It("never uses half of a failed scan", func() {
		config := t.config()
		scan, failed := config.Scan, atomic.Bool{}
		config.Scan = func(ctx context.Context, add func(int64)) error {
			if failed.Swap(true) {
				Expect(server.Client.Exists(ctx, key).Result()).To(BeZero())
				return scan(ctx, add)
			}
			add(1)
			return errors.New("the connection broke")
		}
		start(server.Client, config).expectSound(t)
	})

	It("notices an id that was created without Add, even after deletions", func() {
		f := start(server.Client, t.config())
		f.expectSound(t)
		t.remove(1)
		t.remove(2)
		Eventually(func() string { return server.Client.GetRange(ctx, key, 0, 159).Val() }).Should(ContainSubstring(" 98 100 "))
		t.insert(1001)
		Eventually(f.verdict).WithArguments(int64(1001)).Should(Equal(bloom.Maybe))
		f.expectSound(t)
		Expect(t.scans.Load()).To(BeEquivalentTo(2))
	})

	Context("between two audits", func() {
		var f filter
		var created, counts atomic.Int64
		var stuck *gate
		BeforeEach(func() {
			config, audit := t.config(), atomic.Pointer[gate]{}
			created.Store(150) // A third of the ids have been deleted.
			config.Count = func(ctx context.Context) (int64, error) {
				audit.Swap(nil).pass(ctx)
				counts.Add(1)
				return created.Load(), nil
			}
			f, stuck = start(server.Client, config), newGate()
			Expect(f.Wait(ctx)).To(Succeed())
			audit.Store(stuck)
			Eventually(stuck.reached).Should(BeClosed())
		})

		It("does not rule out an id that was created without Add, even beside a deletion", func() {
			t.remove(1)
			t.insert(1001)
			created.Add(1)
			for range 30 {
				Expect(f.verdict(1001)).To(Equal(bloom.Unknown))
			}
			close(stuck.opened)
			f.expectSound(t)
			Expect(t.scans.Load()).To(BeEquivalentTo(2))
		})

		It("does not rule out an id that an older copy of it lacks", func() {
			older := server.Client.Get(ctx, key).Val()
			t.insert(1001)
			created.Add(1)
			Expect(f.Add(ctx, 1001)).To(Succeed())
			Expect(server.Client.Set(ctx, key, older, 24*time.Hour).Err()).To(Succeed())
			Expect(f.verdict(1001)).To(Equal(bloom.Unknown))
			Expect(f.Add(ctx, 1001)).To(Succeed())
			Expect(f.verdict(stranger)).To(Equal(bloom.Absent), "with no rebuild")
		})

		It("has the database counted at most ten times a second for a flood of absent ids", func() {
			before, started := counts.Load(), time.Now()
			for range 1000 {
				Expect(f.verdict(stranger)).To(Equal(bloom.Absent))
			}
			Expect(counts.Load() - before).To(BeNumerically("<=", 10+10*time.Since(started).Seconds()))
		})
	})

	It("counts an Add once when its reply is lost", func() {
		f, proxy := throughProxy(t.config())
		Expect(f.Add(ctx, 1)).To(Succeed())
		t.insert(1001)
		proxy.LoseReply("evalsha")
		Expect(f.Add(ctx, 1001)).To(Succeed())
		Eventually(proxy.LostReplies).Should(Equal(1))
		Expect(server.Client.GetRange(ctx, key, 0, 159).Result()).To(ContainSubstring(" 101 101 "))
	})

	It("never rules out an id whose Add failed", func() {
		config := t.config()
		config.RedisTimeout = 500 * time.Millisecond
		f, proxy := throughProxy(config)
		proxy.Partition()
		t.insert(1001)
		Expect(f.Add(ctx, 1001)).To(MatchError(ContainSubstring("adding")))
		Expect(f.verdict(1001)).To(Equal(bloom.Unknown))
		proxy.Cut()
		proxy.Heal()
		Eventually(func() bloom.Verdict {
			verdict := f.verdict(1001)
			Expect(verdict).NotTo(Equal(bloom.Absent))
			return verdict
		}).Should(Equal(bloom.Maybe))
	})
})

var _ = Describe("After a failover, a filter", func() {
	It("is distrusted until it is rebuilt, even before the next audit", func() {
		d, t := fixture.StartDeployment(GinkgoTB(), "sentinel"), newTable(100)
		s := d.Sentinel
		// While its audit is stuck, only the check itself can save the filter from a false verdict.
		config, audit := t.config(), atomic.Pointer[gate]{}
		count := config.Count
		config.Count = func(ctx context.Context) (int64, error) {
			audit.Swap(nil).pass(ctx)
			return count(ctx)
		}
		f := start(d.Client, config)
		f.expectSound(t)
		stuck := newGate()
		audit.Store(stuck)
		Eventually(stuck.reached).Should(BeClosed())
		Eventually(func() int64 { return s.Replica.Client.Exists(ctx, key).Val() }).Should(BeEquivalentTo(1))

		s.Failover()
		Eventually(f.verdict).WithArguments(stranger).Should(Equal(bloom.Unknown))
		Expect(s.Master.Client.Exists(ctx, key).Result()).To(BeEquivalentTo(1))
		close(stuck.opened)
		f.expectSound(t)
		Expect(t.scans.Load()).To(BeEquivalentTo(2))
	})
})
