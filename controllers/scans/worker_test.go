package scans

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

var _ = Describe("A worker", func() {
	var op *operator
	BeforeEach(func() { op = newOperator() })
	awaitTrigger := func(w *worker) <-chan *job {
		return inBackground(func() *job {
			job, _ := w.awaitTrigger(op.ctx) // It fails only when the spec ends.
			return job
		})
	}
	hasCondition := func(kind, reason string) OmegaMatcher {
		return HaveField("Conditions", ContainElement(And(HaveField("Type", kind), HaveField("Reason", reason))))
	}

	It("probes every 30 s until the time that the status gives for the next scan", func() {
		w := op.startWorker(scanned(newGuard("shop", startRedis(0).Addr), op.clock.Now().Add(75*time.Second)))
		due := awaitTrigger(w)
		Expect(op.clock.skipWaits(3)).To(Equal([]float64{30, 30, 15}))
		Eventually(due).Should(Receive(HaveValue(Satisfy(func(j job) bool { return j.isFull() }))))
		Expect(op.stored(w)).To(hasCondition(v1alpha1.ConditionRedisReachable, v1alpha1.ReasonConnected))
	})

	It("looks for a Redis that is away at least every 10 s, even while suspended", func() {
		redis := startRedis(0)
		guard := newGuard("shop", redis.Addr)
		guard.Spec.Suspend = true
		w := op.startWorker(guard)
		redis.Kill()
		due := awaitTrigger(w)
		Expect(op.clock.skipWaits(6)).To(Equal([]float64{1, 2, 4, 8, 10, 10}))
		wait := op.clock.nextWait()
		Expect(op.stored(w)).To(hasCondition(v1alpha1.ConditionRedisReachable, "Unreachable"))

		redis.Restart()
		op.clock.Step(wait)
		Expect(op.clock.nextWait()).To(Equal(30 * time.Second))
		Expect(op.stored(w)).To(hasCondition(v1alpha1.ConditionRedisReachable, v1alpha1.ReasonConnected))
		Expect(due).NotTo(Receive())
	})

	It("backs off from a scan that is due while Redis is away, unless it is woken", func() {
		redis := startRedis(0)
		guard := newGuard("shop", redis.Addr)
		Expect(op.api.Create(op.ctx, guard)).To(Succeed())
		redis.Kill()
		w := op.newWorker(guard)
		go w.run(op.ctx)
		Expect(op.clock.skipWaits(5)).To(Equal([]float64{1, 2, 4, 8, 10}))
		op.clock.nextWait()
		Expect(op.stored(w)).To(hasCondition(v1alpha1.ConditionScanned, v1alpha1.ReasonScanFailed))

		redis.Restart()
		w.inbox.wakeUp.send()
		Eventually(op.stored).WithArguments(w).Should(hasCondition(v1alpha1.ConditionScanned, v1alpha1.ReasonScanComplete))
	})

	It("writes a scan's progress after 3 s, and then ever less often, down to every 30 s", func() {
		progress := startProgress(op.ctx, op.startWorker(newGuard("shop", noRedis)))
		defer progress.stop()
		Expect(op.clock.skipWaits(8)).To(Equal([]float64{3, 4.5, 6.75, 10.125, 15.1875, 22.78125, 30, 30}))
	})

	It("waits 10 s for a guard at the same address that has yet to log in, and no longer", func() {
		op.startWorker(newGuard("newcomer", noRedis))
		w := op.startWorker(newGuard("shop", noRedis))
		ended := inBackground(func() error { return w.awaitNewPeers(op.ctx, w.status.snapshot()) })
		op.clock.nextWait()
		op.clock.Step(10*time.Second - 1)
		op.clock.Step(op.clock.nextWait())
		Eventually(ended).Should(Receive(Succeed()))
	})
})

var _ = It("A worker that is stopped no longer waits for its turn at the API server", func() {
	op := newOperator()
	w := op.startWorker(newGuard("shop", noRedis))
	for range concurrentAPICalls {
		op.apiCalls <- struct{}{}
	}
	stopping, stop := context.WithCancelCause(op.ctx)
	ended := inBackground(func() error { return w.runner.callAPI(stopping, func(context.Context) error { return nil }) })
	stop(errShutdown)
	Eventually(ended).Should(Receive(MatchError(errShutdown)))
})
