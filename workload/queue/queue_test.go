package queue_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/queue"
)

func TestQueue(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "queue")
}

// either is a queue of either kind.
type either struct {
	common
	add func(ctx context.Context, id string) error
}

type common interface {
	Run(context.Context, queue.Handler)
	Len(context.Context) (int64, error)
	Dead(context.Context) ([]queue.Job, error)
}

// brisk fills in short waits, and a lease that a busy machine cannot outlast.
func brisk(o queue.Options) queue.Options {
	o.Poll, o.RetryAfter, o.Logger = 10*time.Millisecond, max(o.RetryAfter, time.Millisecond), slog.New(slog.DiscardHandler)
	if o.Lease == 0 {
		o.Lease = 2 * fixture.Patience
	}
	return o
}

func newDelay(client redis.UniversalClient, options queue.Options) *queue.Delay {
	q, err := queue.NewDelay(client, "q", brisk(options))
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return q
}

func newStream(client redis.UniversalClient, options queue.Options) *queue.Stream {
	q, err := queue.NewStream(client, "q", brisk(options))
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return q
}

func open(kind string, client redis.UniversalClient, options queue.Options) either {
	if kind == "delay" {
		q := newDelay(client, options)
		return either{q, func(ctx context.Context, id string) error { return q.Schedule(ctx, id, 0) }}
	}
	q := newStream(client, options)
	return either{q, func(ctx context.Context, id string) error { return q.Publish(ctx, queue.Job{ID: id}) }}
}

// run consumes q until the spec ends or stop is called.
func run(q common, handle queue.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { q.Run(ctx, handle) })
	stop = func() { cancel(); running.Wait() }
	DeferCleanup(stop)
	return stop
}

// journal records deliveries as "id#attempt", followed by the body.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) handle(_ context.Context, job queue.Job) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, fmt.Sprintf("%s#%d%s", job.ID, job.Attempt, job.Body))
	return nil
}

func (j *journal) read() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

func awaitEmpty(ctx context.Context, q common) {
	GinkgoHelper()
	Eventually(q.Len).WithArguments(ctx).Should(BeZero())
}

var _ = Describe("Both queues", func() {
	for _, name := range fixture.Deployments {
		It("share jobs, retry failures, bury hopeless ones and outlast a flush of scripts, on "+name, func(ctx SpecContext) {
			d := fixture.StartDeployment(GinkgoTB(), name)
			for _, kind := range []string{"delay", "stream"} {
				options, j, registry := queue.Options{MaxAttempts: 3, Workers: 4}, &journal{}, prometheus.NewRegistry()
				handle := func(ctx context.Context, job queue.Job) error {
					_ = j.handle(ctx, job)
					if job.ID == "hopeless" {
						panic("boom")
					}
					if job.ID == "flaky" && job.Attempt == 1 {
						return errors.New("not yet")
					}
					return nil
				}
				q := open(kind, d.Client, options)
				for range 2 {
					options.Registerer = prometheus.WrapRegistererWith(prometheus.Labels{"replica": fmt.Sprint(options.Registerer == nil)}, registry)
					run(open(kind, d.Client, options), handle)
				}
				want := []string{"hopeless#1", "hopeless#2", "hopeless#3", "flaky#1", "flaky#2"}
				Expect(errors.Join(q.add(ctx, "hopeless"), q.add(ctx, "flaky"))).To(Succeed())
				d.FlushScripts()
				for i := range 50 {
					Expect(q.add(ctx, strconv.Itoa(i))).To(Succeed())
					want = append(want, strconv.Itoa(i)+"#1")
				}
				awaitEmpty(ctx, q)
				Expect(j.read()).To(ConsistOf(want))
				Expect(q.Dead(ctx)).To(Equal([]queue.Job{{ID: "hopeless", Attempt: 3}}))
				for event, count := range map[string]float64{"done": 51, "failed": 4, "dead": 1} {
					Eventually(func() float64 { return fixture.Metric(GinkgoTB(), registry, "cacheguard_queue_jobs_total", event) }).Should(Equal(count))
				}
			}
		})
	}

	It("carry on under a new master", func(ctx SpecContext) {
		d, j := fixture.StartDeployment(GinkgoTB(), "sentinel"), &journal{}
		delay, stream := open("delay", d.Client, queue.Options{}), open("stream", d.Client, queue.Options{})
		Expect(errors.Join(delay.add(ctx, "a"), stream.add(ctx, "b"))).To(Succeed())
		Eventually(func() int64 { return d.Sentinel.Replica.Client.XLen(ctx, "queue:stream:{q}").Val() }).Should(BeEquivalentTo(1))
		d.Failover()
		run(delay, j.handle)
		run(stream, j.handle)
		Eventually(j.read).Should(ConsistOf("a#1", "b#1"))
	})

	DescribeTable("refuse bad options", func(name string, options queue.Options, cause string) {
		Expect(queue.NewDelay(nil, name, options)).Error().To(MatchError(ContainSubstring(cause)))
		Expect(queue.NewStream(nil, name, options)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("a name with a brace", "a}", queue.Options{}, "the name is"),
		Entry("a negative capacity", "q", queue.Options{Capacity: -1}, "Capacity is -1"),
		Entry("a lease given without a unit", "q", queue.Options{Lease: 30}, "at least 1ms"),
	)
})

var _ = DescribeTableSubtree("A queue", func(kind string) {
	var server *fixture.Redis
	var proxy *fixture.Proxy
	var j *journal
	BeforeEach(func() {
		server, j = fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}), &journal{}
		proxy = fixture.StartProxy(GinkgoTB(), server.Addr)
	})

	It("gives the job of a consumer that died to another, once", func(ctx SpecContext) {
		q, holding := open(kind, server.Client, queue.Options{}), make(chan struct{})
		Expect(q.add(ctx, "a")).To(Succeed())
		// With one worker, which is busy until it reports, a slow machine cannot cause a third delivery.
		lease := queue.Options{Lease: 300 * time.Millisecond, Workers: 1}
		run(open(kind, proxy.Client(GinkgoTB()), lease), func(ctx context.Context, _ queue.Job) error {
			proxy.Cut()
			close(holding)
			<-ctx.Done()
			return ctx.Err()
		})
		Eventually(holding).Should(BeClosed())
		run(open(kind, server.Client, lease), j.handle)
		awaitEmpty(ctx, q)
		Expect(j.read()).To(ConsistOf("a#2"))
	})

	It("neither doubles a job nor wastes an attempt when replies are lost", func(ctx SpecContext) {
		warm := open(kind, server.Client, queue.Options{})
		stop := run(warm, j.handle)
		Expect(warm.add(ctx, "warm")).To(Succeed())
		awaitEmpty(ctx, warm) // Redis now knows the scripts.
		stop()
		q := open(kind, proxy.Client(GinkgoTB()), queue.Options{MaxAttempts: 1})
		proxy.LoseReply("queue:")
		Expect(q.add(ctx, "a")).To(Succeed())
		proxy.LoseReply("receipt")
		run(q, func(ctx context.Context, job queue.Job) error {
			proxy.LoseReply("receipt")
			return j.handle(ctx, job)
		})
		awaitEmpty(ctx, warm)
		Eventually(proxy.LostReplies).Should(Equal(3))
		Expect(j.read()).To(ConsistOf("warm#1", "a#1"))
		Expect(q.Dead(ctx)).To(BeEmpty())
	})

	It("reports after an outage a job that was done during it", func(ctx SpecContext) {
		direct, registry := open(kind, server.Client, queue.Options{}), prometheus.NewRegistry()
		Expect(direct.add(ctx, "a")).To(Succeed())
		run(open(kind, proxy.Client(GinkgoTB()), queue.Options{Registerer: registry}), func(ctx context.Context, job queue.Job) error {
			proxy.Cut()
			return j.handle(ctx, job)
		})
		Eventually(func() float64 { return fixture.Metric(GinkgoTB(), registry, "cacheguard_queue_redis_errors_total") }).Should(BeNumerically(">", 1))
		proxy.Heal()
		awaitEmpty(ctx, direct)
		Expect(j.read()).To(ConsistOf("a#1"))
	})

	It("is not held up by a slow job, and hands it back when stopped", func(ctx SpecContext) {
		q := open(kind, server.Client, queue.Options{Workers: 2})
		Expect(errors.Join(q.add(ctx, "a"), q.add(ctx, "b"), q.add(ctx, "c"))).To(Succeed())
		stop := run(q, func(ctx context.Context, job queue.Job) error {
			if job.ID == "a" {
				<-ctx.Done()
				return ctx.Err()
			}
			return j.handle(ctx, job)
		})
		Eventually(j.read).Should(ConsistOf("b#1", "c#1"))
		stop()
		run(q, j.handle)
		Eventually(j.read).Should(ConsistOf("b#1", "c#1", "a#2"))
	})

	It("waits longer after each failure", func(ctx SpecContext) {
		q, start := open(kind, server.Client, queue.Options{RetryAfter: 50 * time.Millisecond, MaxAttempts: 3}), time.Now()
		Expect(q.add(ctx, "a")).To(Succeed())
		run(q, func(context.Context, queue.Job) error { return errors.New("no") })
		awaitEmpty(ctx, q)
		Expect(time.Since(start)).To(BeNumerically(">", (50+100+200-5)*time.Millisecond))
	})

	It("refuses new jobs when full, and drops none", func(ctx SpecContext) {
		q := open(kind, server.Client, queue.Options{Capacity: 2})
		Expect(errors.Join(q.add(ctx, "a"), q.add(ctx, "b"), q.add(ctx, "b"))).To(Succeed())
		Expect(q.add(ctx, "c")).To(MatchError(queue.ErrFull))
		Expect(q.add(ctx, "")).To(MatchError(ContainSubstring("ID has 0 bytes")))
		Expect(q.add(ctx, strings.Repeat("x", 257))).To(MatchError(ContainSubstring("ID has 257 bytes")))
		run(q, j.handle)
		awaitEmpty(ctx, q)
		Expect(q.add(ctx, "c")).To(Succeed())
		Eventually(j.read).Should(ConsistOf("a#1", "b#1", "c#1"))
	})

	It("bounds every key in size and time, and takes a dead letter back", func(ctx SpecContext) {
		q := open(kind, server.Client, queue.Options{MaxAttempts: 1, Workers: 1000})
		for i := range 1100 {
			Expect(q.add(ctx, strconv.Itoa(i))).To(Succeed())
		}
		Expect(q.add(ctx, "stuck")).To(Succeed())
		stop := run(q, func(ctx context.Context, job queue.Job) error {
			if job.ID == "stuck" {
				_ = j.handle(ctx, job)
				<-ctx.Done()
			}
			return errors.New("no")
		})
		Eventually(j.read).Should(HaveLen(1))
		Eventually(q.Len).WithArguments(ctx).Should(BeEquivalentTo(1))
		Expect(q.Dead(ctx)).To(HaveLen(1000))
		keys := server.Client.Keys(ctx, "*").Val()
		Expect(keys).To(And(HaveLen(4), HaveEach(HavePrefix("queue:"+kind+":{q}"))))
		for _, key := range keys {
			Expect(server.Client.PTTL(ctx, key).Val()).To(BeNumerically(">", 0), key)
		}
		stop()
		Expect(q.add(ctx, "7")).To(Succeed())
		run(q, j.handle)
		Eventually(j.read).Should(ConsistOf("stuck#1", "7#1"))
	})

	It("can be refilled after its key is lost", func(ctx SpecContext) {
		q := open(kind, server.Client, queue.Options{})
		Expect(q.add(ctx, "a")).To(Succeed())
		stop := run(q, func(ctx context.Context, job queue.Job) error { _ = j.handle(ctx, job); <-ctx.Done(); return ctx.Err() })
		Eventually(j.read).Should(HaveLen(1))
		Expect(server.Client.Del(ctx, "queue:"+kind+":{q}").Val()).To(BeEquivalentTo(1))
		stop()
		Expect(q.add(ctx, "a")).To(Succeed())
		run(q, j.handle)
		Eventually(j.read).Should(Equal([]string{"a#1", "a#1"}))
	})
}, Entry("of delays", "delay"), Entry("on a stream", "stream"))
