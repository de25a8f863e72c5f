package queue_test

import (
	"context"
	"errors"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/queue"
)

var _ = Describe("Each kind of queue", func() {
	var client *redis.Client
	var j *journal
	BeforeEach(func() { client, j = fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}).Client, &journal{} })

	Describe("Delay", func() {
		It("runs no job early or after it was cancelled, and keeps a job's first time", func(ctx SpecContext) {
			q, start := newDelay(client, queue.Options{Retention: time.Minute}), time.Now()
			Expect(errors.Join(
				q.Schedule(ctx, "soon", 300*time.Millisecond), q.Schedule(ctx, "late", time.Hour), q.Schedule(ctx, "late", 0),
				q.Schedule(ctx, "cancelled", -time.Hour), q.Cancel(ctx, "cancelled"), q.Cancel(ctx, "unknown"),
			)).To(Succeed())
			run(q, j.handle)
			Eventually(j.read).Should(ConsistOf("soon#1"))
			Expect(time.Since(start)).To(BeNumerically(">=", 300*time.Millisecond))
			Eventually(q.Len).WithArguments(ctx).Should(BeEquivalentTo(1))
			Expect(client.PTTL(ctx, "queue:delay:{q}").Val()).To(BeNumerically(">", 59*time.Minute))
		})

		It("keeps a job that was cancelled and scheduled anew while it ran", func(ctx SpecContext) {
			q := newDelay(client, queue.Options{})
			Expect(q.Schedule(ctx, "a", 0)).To(Succeed())
			stop := run(q, func(_ context.Context, job queue.Job) error {
				return errors.Join(q.Cancel(ctx, "a"), q.Schedule(ctx, "a", time.Hour), j.handle(ctx, job))
			})
			Eventually(j.read).Should(HaveLen(1))
			stop()
			Expect(q.Len(ctx)).To(BeEquivalentTo(1))
		})
	})

	Describe("Stream", func() {
		It("hands one worker the jobs in order, with their bodies, and skips those published before", func(ctx SpecContext) {
			q := newStream(client, queue.Options{Workers: 1})
			a, b, c := queue.Job{ID: "a", Body: []byte("\x00\xff")}, queue.Job{ID: "b"}, queue.Job{ID: "c", Body: []byte("{}")}
			Expect(q.Publish(ctx, b, a, b)).To(Succeed())
			run(q, j.handle)
			awaitEmpty(ctx, q)
			Expect(q.Publish(ctx, a, c)).To(Succeed())
			awaitEmpty(ctx, q)
			Expect(j.read()).To(Equal([]string{"b#1", "a#1\x00\xff", "c#1{}"}))
		})

		It("adds a batch whole or not at all, and remembers no more IDs than its capacity", func(ctx SpecContext) {
			q := newStream(client, queue.Options{Capacity: 2})
			Expect(q.Publish(ctx, queue.Job{ID: "a"}, queue.Job{ID: "b"}, queue.Job{ID: "c"})).To(MatchError(queue.ErrFull))
			Expect(q.Publish(ctx, queue.Job{ID: "a"}, queue.Job{ID: "b", Body: make([]byte, queue.MaxBodyBytes+1)})).To(MatchError(ContainSubstring("its body 65537")))
			Expect(q.Publish(ctx, make([]queue.Job, queue.MaxBatch+1)...)).To(MatchError(ContainSubstring("at most 1000")))
			Expect(client.DBSize(ctx).Val()).To(BeZero())
			run(q, j.handle)
			for i := range 5 {
				Expect(q.Publish(ctx, queue.Job{ID: strconv.Itoa(i)})).To(Succeed())
				awaitEmpty(ctx, q)
			}
			Expect(client.ZRange(ctx, "queue:stream:{q}:recent", 0, -1).Val()).To(Equal([]string{"3", "4"}))
		})

		It("carries on when its group is destroyed, or an entry in hand is deleted", func(ctx SpecContext) {
			const key = "queue:stream:{q}"
			q := newStream(client, queue.Options{Workers: 1})
			Expect(q.Publish(ctx, queue.Job{ID: "a"}, queue.Job{ID: "b"})).To(Succeed())
			Expect(client.XGroupDestroy(ctx, key, "workers").Val()).To(BeEquivalentTo(1))
			first := client.XRange(ctx, key, "-", "+").Val()[0].ID
			run(q, func(_ context.Context, job queue.Job) error {
				if job.ID == "a" {
					return errors.Join(errors.New("no"), client.XDel(ctx, key, first).Err())
				}
				return j.handle(ctx, job)
			})
			Eventually(j.read).Should(ConsistOf("b#1"))
		})
	})
})
