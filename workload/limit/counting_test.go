package limit_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/limit"
)

// rush makes each requests from 4 goroutines on every replica, and returns how many were allowed.
func rush(each int, replicas ...replica) int {
	var allowed atomic.Int64
	var group sync.WaitGroup
	for _, r := range slices.Repeat(replicas, 4) {
		group.Go(func() { allowed.Add(int64(r.admits(each))) })
	}
	group.Wait()
	return int(allowed.Load())
}

var _ = Describe("Counting", func() {
	for _, name := range fixture.Deployments {
		It("is exact across replicas, and outlasts a flush of scripts, on "+name, func(ctx SpecContext) {
			d := fixture.StartDeployment(GinkgoTB(), name)
			for _, algorithm := range []limit.Algorithm{limit.SlidingWindow, limit.FixedWindow} {
				rule := limit.Rule{Name: "r", Requests: 60, Per: time.Hour, Algorithm: algorithm}
				a, b, c := newReplica(d.Client, rule), newReplica(d.Client, rule), newReplica(d.Client, rule)
				Expect(rush(2, a, b, c)).To(Equal(24))
				d.FlushScripts()
				Expect(rush(20, a, b, c)).To(Equal(36))
				Expect(d.Client.Del(ctx, "rate:r:ann").Val()).To(BeEquivalentTo(1))
			}
		})
	}

	var server *fixture.Redis
	Context("on one server", func() {
		BeforeEach(func() { server = startRedis() })
		// awaitRefunds waits until Redis counts only the permits that were spent.
		awaitRefunds := func(spent int) {
			GinkgoHelper()
			Eventually(func() (int, error) { return server.Client.HGet(context.Background(), "rate:r:ann", "used").Int() }).Should(Equal(spent))
		}

		DescribeTable("admits a client again once it has waited as told", func(algorithm limit.Algorithm) {
			r := newReplica(server.Client, limit.Rule{Name: "r", Requests: 2, Per: 300 * time.Millisecond, Algorithm: algorithm})
			for range 3 {
				decision := limit.Decision{Allowed: true}
				for decision.Allowed {
					decision, _ = r.Allow("r", "ann")
				}
				Expect(decision.Reset).To(BeNumerically("<=", 301*time.Millisecond))
				time.Sleep(decision.Reset)
				Expect(r.admits(1)).To(Equal(1))
			}
		}, bothAlgorithms())

		DescribeTable("keeps load and floods from Redis, and hands out all of a high limit", func(algorithm limit.Algorithm) {
			rule := limit.Rule{Name: "r", Requests: 100_000, Per: time.Hour, Algorithm: algorithm}
			a, b := newReplica(server.Client, rule), newReplica(server.Client, rule)
			allowed := rush(25_000, a, b)
			Expect(a.metric("redis_calls_total") + b.metric("redis_calls_total")).To(BeNumerically("<", 400))
			awaitRefunds(allowed)
			Expect(allowed + newReplica(server.Client, rule).admits(100_000)).To(Equal(100_000))
		}, bothAlgorithms())

		It("returns the spare permits of a client that has gone quiet", func() {
			rule := limit.Rule{Name: "r", Requests: 1000, Per: time.Hour}
			a, b := newReplica(server.Client, rule), newReplica(server.Client, rule)
			Expect(a.admits(300)).To(Equal(300))
			awaitRefunds(300)
			Expect(b.admits(800)).To(Equal(700))
		})

		It("allocates nothing for a request that has a permit at hand", func() {
			r := newReplica(server.Client, limit.Rule{Name: "r", Requests: 1 << 30, Per: time.Hour})
			r.admits(100_000)
			Expect(testing.AllocsPerRun(10_000, func() { r.admits(1) })).To(BeZero())
		})

		It("unblocks a client a second after its key is deleted", func(ctx SpecContext) {
			r := newReplica(server.Client, limit.Rule{Name: "r", Requests: 2, Per: time.Hour})
			Expect(r.admits(3)).To(Equal(2))
			Expect(server.Client.Del(ctx, "rate:r:ann").Err()).To(Succeed())
			time.Sleep(time.Second)
			Expect(r.admits(1)).To(Equal(1))
		})

		It("keeps counts when a limit changes, and frees them when its period shrinks", func() {
			rule := limit.Rule{Name: "r", Requests: 5, Per: 24 * time.Hour}
			r := newReplica(server.Client, rule)
			update := func() {
				Expect(r.Update(limit.Options{Rules: []limit.Rule{rule}, Timeout: fixture.Patience})).To(Succeed())
			}
			Expect(r.admits(9)).To(Equal(5))
			rule.Requests, rule.Algorithm = 8, limit.FixedWindow
			update()
			Expect(r.admits(9)).To(Equal(3))
			rule.Requests = 2
			update()
			Expect(r.admits(9)).To(BeZero())
			rule.Per = 200 * time.Millisecond
			update()
			Expect(r.admits(1)).To(BeZero(), "the first call cuts the old requests down to the new period")
			time.Sleep(rule.Per + time.Millisecond)
			Expect(r.admits(1)).To(Equal(1))
		})

		It("keeps a key small however many replicas come and go", func(ctx SpecContext) {
			rule := limit.Rule{Name: "r", Requests: 600, Per: time.Hour}
			allowed := 0
			for range 700 {
				allowed += newReplica(server.Client, rule).admits(1)
			}
			Expect(allowed).To(Equal(600))
			Expect(server.Client.HLen(ctx, "rate:r:ann").Val()).To(BeNumerically("<=", 500))
			Expect(server.Client.HStrLen(ctx, "rate:r:ann", "log").Val()).To(BeNumerically("<", 3000))
			Expect(server.Client.PTTL(ctx, "rate:r:ann").Val()).To(And(BeNumerically(">", 0), BeNumerically("<", 61*time.Minute)))
		})

		for seed := range uint64(6) {
			It(fmt.Sprintf("never admits more than the limit in any stretch, with bursts and lost replies, seed %d", seed), func() {
				random := rand.New(rand.NewPCG(seed, 1))
				rule := limit.Rule{Name: "r", Requests: []int{3, 40, 200, 201, 700, 3000}[seed], Per: time.Duration(100+random.IntN(200)) * time.Millisecond}
				proxy := fixture.StartProxy(GinkgoTB(), server.Addr)
				var mu sync.Mutex
				var admitted [][2]time.Time
				enough := func() bool { mu.Lock(); defer mu.Unlock(); return len(admitted) > 4*rule.Requests }
				var group sync.WaitGroup
				for i := range 2 + random.IntN(3) {
					client := server.Client
					if i == 0 {
						client = proxy.Client(GinkgoTB())
					}
					r := newReplica(client, rule)
					for worker := range 1 + random.IntN(4) {
						random := rand.New(rand.NewPCG(seed, random.Uint64()))
						group.Go(func() {
							for !enough() {
								// One loss at a time, so that go-redis's retries always get through.
								if i+worker == 0 {
									proxy.LoseReply("rate:r")
								}
								for range 1 + random.IntN(rule.Requests) {
									if asked := time.Now(); r.admits(1) == 1 {
										mu.Lock()
										admitted = append(admitted, [2]time.Time{asked, time.Now()})
										mu.Unlock()
									}
								}
								time.Sleep(time.Duration(random.IntN(40)) * time.Millisecond)
							}
						})
					}
				}
				group.Wait()
				Expect(proxy.LostReplies()).To(BeNumerically(">", 0))
				// Only requests that began and ended within a stretch were surely admitted in it.
				slices.SortFunc(admitted, func(a, b [2]time.Time) int { return a[0].Compare(b[0]) })
				for i := 0; i < len(admitted); i += 1 + rule.Requests/100 {
					end, within := admitted[i][0].Add(rule.Per), 0
					for j := i; j < len(admitted) && admitted[j][0].Before(end); j++ {
						if admitted[j][1].Before(end) {
							within++
						}
					}
					Expect(within).To(BeNumerically("<=", rule.Requests))
				}
			})

			It(fmt.Sprintf("admits exactly the limit in one fixed window, however requests are spread, seed %d", seed), func() {
				random := rand.New(rand.NewPCG(seed, 2))
				rule := limit.Rule{Name: "r", Requests: 1 + random.IntN(10<<(2*seed)), Per: time.Hour, Algorithm: limit.FixedWindow}
				var replicas []replica
				for range 2 + random.IntN(4) {
					replicas = append(replicas, newReplica(server.Client, rule))
				}
				allowed := 0
				for range 10 {
					allowed += rush(1+random.IntN(1+rule.Requests/20), replicas[random.IntN(len(replicas)):]...)
				}
				awaitRefunds(allowed)
				Expect(allowed + newReplica(server.Client, rule).admits(rule.Requests+1)).To(Equal(rule.Requests))
			})
		}
	})
})
