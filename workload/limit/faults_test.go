package limit_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/limit"
)

var _ = Describe("Under faults", func() {
	rule := limit.Rule{Name: "r", Requests: 20, Per: time.Hour}

	It("keeps its counts through a failover", func(ctx SpecContext) {
		d := fixture.StartDeployment(GinkgoTB(), "sentinel")
		r := newReplica(d.Client, rule)
		Expect(r.admits(12)).To(Equal(12))
		Eventually(func() string { return d.Sentinel.Replica.Client.HGet(ctx, "rate:r:ann", "used").Val() }).Should(Equal("12"))
		d.Failover()
		Expect(newReplica(d.Client, rule).admits(3) + r.admits(20)).To(Equal(8))
	})

	Context("of the network", func() {
		var server *fixture.Redis
		var proxy *fixture.Proxy
		BeforeEach(func() {
			server = startRedis()
			proxy = fixture.StartProxy(GinkgoTB(), server.Addr)
		})

		DescribeTable("counts a call once when its reply is lost", func(algorithm limit.Algorithm) {
			rule := rule
			rule.Algorithm = algorithm
			r, allowed := newReplica(proxy.Client(GinkgoTB()), rule), 0
			for range 20 {
				proxy.LoseReply("rate:r")
				allowed += r.admits(1)
			}
			Expect(proxy.LostReplies()).To(Equal(20))
			Expect(allowed).To(Equal(20))
			Expect(r.admits(5)).To(BeZero())
		}, bothAlgorithms())

		It("counts a request once when the client gives up on a lost reply", func(ctx SpecContext) {
			client := redis.NewClient(&redis.Options{Addr: proxy.Addr, MaxRetries: -1})
			DeferCleanup(client.Close)
			r := newReplica(client, rule)
			Expect(r.admits(1)).To(Equal(1))
			proxy.LoseReply("rate:r")
			Expect(r.admits(2)).To(Equal(2))
			Eventually(r.metric).WithArguments("degraded").Should(BeZero())
			Expect(r.admits(1)).To(Equal(1))
			Expect(server.Client.HGet(ctx, "rate:r:ann", "used").Val()).To(Equal("4"))
		})

		DescribeTable("holds the limit per replica in an outage, and then tells Redis what it admitted", func(algorithm limit.Algorithm) {
			rule := rule
			rule.Algorithm = algorithm
			r := newReplica(proxy.Client(GinkgoTB()), rule)
			Expect(r.admits(5)).To(Equal(5))
			proxy.Cut()
			Expect(r.admits(100)).To(Equal(15))
			Expect(r.metric("degraded")).To(Equal(1.0))
			proxy.Heal()
			Eventually(func() float64 {
				Expect(r.admits(1)).To(BeZero())
				return r.metric("degraded")
			}).Should(BeZero())
			Expect(r.admits(5) + newReplica(server.Client, rule).admits(5)).To(BeZero())
		}, bothAlgorithms())

		It("finds out that Redis is back though no request comes, and tells it what it admitted", func(ctx SpecContext) {
			r := newReplica(proxy.Client(GinkgoTB()), rule)
			proxy.Cut()
			Expect(r.admits(1)).To(Equal(1))
			Eventually(r.metric).WithArguments("redis_calls_total", "error").Should(BeNumerically(">", 1))
			Expect(r.metric("degraded")).To(Equal(1.0))
			proxy.Heal()
			Eventually(r.metric).WithArguments("degraded").Should(BeZero())
			Expect(server.Client.HGet(ctx, "rate:r:ann", "used").Val()).To(Equal("1"))
		})

		It("keeps refusing in an outage a client that other replicas had served", func() {
			r := newReplica(proxy.Client(GinkgoTB()), rule)
			Expect(newReplica(server.Client, rule).admits(20) + r.admits(1)).To(Equal(20))
			proxy.Cut()
			Eventually(func() float64 {
				Expect(r.admits(1)).To(BeZero())
				return r.metric("degraded")
			}).Should(Equal(1.0))
			Expect(r.admits(5)).To(BeZero())
		})

		It("makes only the first request wait for a silent Redis, though the client would wait for ever", func() {
			client := redis.NewClient(&redis.Options{Addr: proxy.Addr, ReadTimeout: -1})
			DeferCleanup(client.Close)
			r := newReplicaWith(client, limit.Options{Rules: []limit.Rule{rule}, Timeout: 200 * time.Millisecond})
			proxy.Partition()
			allowed := make(chan int, 1)
			go func() { allowed <- r.admits(10_000) }()
			Eventually(allowed).Should(Receive(Equal(20)))
		})

		It("holds the limit alone for a client whose key is somebody else's, and leaves that key", func(ctx SpecContext) {
			Expect(server.Client.Set(ctx, "rate:r:ann", "theirs", 0).Err()).To(Succeed())
			r := newReplica(server.Client, rule)
			Expect(r.admits(30)).To(Equal(20))
			Expect(r.metric("degraded")).To(BeZero())
			Expect(server.Client.Get(ctx, "rate:r:ann").Val()).To(Equal("theirs"))
		})
	})
})
