package scans

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/keyspace/source/keysizes"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// partialJob returns a job for a partial scan, which no spec here runs.
func partialJob() *job { return &job{partial: func(redisconn.Settings) source.Source { return nil }} }

// costly returns the outcome of a full scan that failed after so many commands.
func costly(commands int64) *outcome {
	return &outcome{job: &job{}, ending: failed, result: &report.Result{Commands: commands}}
}

func full(e ending) *outcome { return &outcome{job: &job{}, ending: e} }

func partial(e ending) *outcome { return &outcome{job: partialJob(), ending: e} }

// tell plays a job from start to end to a trigger.
func (op *operator) tell(t trigger, o *outcome) {
	t.scanStarting(o.job)
	t.scanEnded(op.ctx, o)
}

// scanned gives a guard the status of one that was scanned, and is due again at next.
func scanned(guard *v1alpha1.CacheGuard, next time.Time) *v1alpha1.CacheGuard {
	status.Set(guard, v1alpha1.ConditionScanned, metav1.ConditionTrue, v1alpha1.ReasonScanComplete, "")
	guard.Status.NextScanTime = new(metav1.NewTime(next))
	return guard
}

var _ = Describe("The interval trigger", func() {
	var op *operator
	var w *worker
	var t *intervalTrigger
	BeforeEach(func() {
		op = newOperator()
		guard := newGuard("shop", noRedis)
		w = op.startWorker(guard)
		t = newIntervalTrigger(w, guard)
	})
	// waitsAfter returns the seconds until the next scan after each of so many like outcomes.
	waitsAfter := func(count int, o *outcome) (seconds []float64) {
		for range count {
			op.tell(t, o)
			wait := t.next().at.Sub(op.clock.Now())
			op.clock.Step(wait)
			seconds = append(seconds, wait.Seconds())
		}
		return seconds
	}
	isDue := func() bool { return dueJob([]trigger{t}, op.clock.Now()) != nil }

	It("asks at once for a new guard, and then an interval after each scan's end", func() {
		Expect(isDue()).To(BeTrue())
		Expect(waitsAfter(2, full(completed))).To(Equal([]float64{3600, 3600}))
	})

	It("stores a time that brings no scan forward after a restart", func() {
		op.clock.Step(900 * time.Millisecond)
		op.tell(t, full(completed))
		guard := w.status.snapshot()
		stored := guard.Status.NextScanTime.Rfc3339Copy().Time
		Expect(newIntervalTrigger(w, scanned(guard, stored)).next().at.Sub(t.next().at)).To(Equal(100 * time.Millisecond))

		By("disregarding it after an edit")
		guard.Generation++
		Expect(newIntervalTrigger(w, guard).next().at).To(BeZero())
	})

	It("backs off from failed scans up to a minute, and starts afresh after one that completes", func() {
		Expect(waitsAfter(8, costly(50))).To(Equal([]float64{1, 2, 4, 8, 16, 32, 60, 60}))
		Expect(waitsAfter(100, costly(50))).To(HaveEach(60.0))
		waitsAfter(1, full(completed))
		Expect(waitsAfter(1, costly(50))).To(Equal([]float64{1}))
	})

	It("backs off from costly failures up to the interval", func() {
		Expect(waitsAfter(9, costly(10_001))).To(Equal([]float64{1, 2, 60, 120, 240, 480, 960, 1920, 3600}))
		Expect(waitsAfter(100, costly(10_001))).To(HaveEach(3600.0))
	})

	It("is not moved by a partial scan", func() {
		op.tell(t, full(completed))
		op.clock.Step(time.Minute)
		Expect(waitsAfter(1, partial(completed))).To(Equal([]float64{3540}))
	})

	DescribeTable("keeps asking for another trigger's full scan", func(e ending) {
		op.tell(t, full(completed))
		Expect(isDue()).To(BeFalse())
		op.tell(t, full(e))
		Expect(isDue()).To(BeTrue())
	},
		Entry("that was interrupted", interrupted),
		Entry("that found Redis away", unreachable),
		Entry("that was postponed", postponed),
	)
})

var _ = Describe("The request trigger", func() {
	var op *operator
	var w *worker
	var t trigger
	BeforeEach(func() {
		op = newOperator()
		w = op.startWorker(newGuard("shop", noRedis))
		t = w.triggers[0]
		Expect(t).To(BeAssignableToTypeOf(&requestTrigger{}))
	})
	request := func(value string) {
		GinkgoHelper()
		guard, err := w.readGuard(op.ctx)
		Expect(err).NotTo(HaveOccurred())
		guard.Annotations = map[string]string{v1alpha1.ScanRequestedAtAnnotation: value}
		Expect(op.api.Update(op.ctx, guard)).To(Succeed())
		w.inbox.requestChanged.send()
		Eventually(w.inbox.wakeUp).Should(Receive())
	}
	handled := func() string { return w.status.snapshot().Status.LastHandledScanRequest }

	DescribeTable("counts a request as answered", func(o *outcome, answered bool) {
		Expect(t.next()).To(BeNil())
		request("1")
		op.tell(t, o)
		if answered {
			Expect(handled()).To(Equal("1"))
			Expect(t.next()).To(BeNil())
		} else {
			Expect(handled()).To(BeEmpty())
			Expect(t.next()).To(Equal(&job{}))
		}
	},
		Entry("by a complete scan", full(completed), true),
		Entry("by a failed one", full(failed), true),
		Entry("by one that found Redis away", full(unreachable), true),
		Entry("but not by an interrupted one", full(interrupted), false),
		Entry("nor a postponed one", full(postponed), false),
		Entry("nor a partial one", partial(completed), false),
	)

	It("asks for another scan for a request that came during one", func() {
		request("1")
		t.scanStarting(&job{})
		request("2")
		t.scanEnded(op.ctx, full(completed))
		Expect(handled()).To(Equal("1"))
		Expect(t.next()).To(Equal(&job{}))
	})
})

var _ = Describe("The keysizes trigger", func() {
	type reply struct {
		job *job
		err error
	}
	var op *operator
	var w *worker
	var t *keysizesTrigger
	var watches chan growthWatch
	var replies chan reply
	BeforeEach(func() {
		op = newOperator()
		guard := newGuard("shop", noRedis)
		w = op.startWorker(guard)
		t, watches, replies = newKeysizesTrigger(op.ctx, w, guard), make(chan growthWatch), make(chan reply)
		watches, replies := watches, replies // A watch may outlive its spec.
		t.awaitGrowth = func(ctx context.Context, watch growthWatch) (*job, error) {
			select {
			case watches <- watch:
				r := <-replies
				return r.job, r.err
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	})
	// endWatch waits for a watch to begin, ends it after so long, and returns what it was waiting for.
	endWatch := func(after time.Duration, r reply) (watch growthWatch) {
		GinkgoHelper()
		Eventually(watches).Should(Receive(&watch))
		op.clock.Step(after)
		replies <- r
		return watch
	}
	// grow ends the next watch with a job, and waits until the trigger asks for that.
	grow := func(j *job) growthWatch {
		GinkgoHelper()
		watch := endWatch(0, reply{job: j})
		Eventually(w.inbox.wakeUp).Should(Receive())
		Expect(t.next()).To(BeIdenticalTo(j))
		return watch
	}
	restAfterPartialScan := func(took time.Duration) float64 {
		GinkgoHelper()
		op.tell(t, &outcome{job: partialJob(), ending: completed, took: took})
		return grow(partialJob()).notBefore.Sub(op.clock.Now()).Seconds()
	}

	It("rests after a partial scan for a second or as long as it took, and twice as long each time until a full scan", func() {
		var rests []float64
		for _, took := range []time.Duration{0, 0, 0, 20 * time.Second, 0} {
			rests = append(rests, restAfterPartialScan(took))
		}
		Expect(rests).To(Equal([]float64{1, 2, 4, 20, 40}))

		op.tell(t, full(completed))
		Expect(grow(partialJob()).notBefore).To(BeZero())
		Expect(restAfterPartialScan(0)).To(Equal(1.0))
	})

	It("backs off from partial scans that do not complete, until one does", func() {
		waitAfter := func(e ending) float64 {
			op.tell(t, partial(e))
			Expect(t.next()).To(BeNil())
			wait := op.clock.skipWaits(1)[0]
			grow(partialJob())
			return wait
		}
		Expect([]float64{waitAfter(failed), waitAfter(unreachable), waitAfter(postponed), waitAfter(interrupted)}).To(Equal([]float64{1, 2, 4, 8}))
		restAfterPartialScan(0)
		Expect(waitAfter(failed)).To(Equal(1.0))
	})

	It("reconnects ever more slowly while watches break at once, and soon after one that lasted", func() {
		op.tell(t, full(completed))
		var waits []float64
		for _, lasted := range []time.Duration{0, 0, 0, 0, 0, time.Minute} {
			endWatch(lasted, reply{err: errors.New("connection reset")})
			waits = append(waits, op.clock.skipWaits(1)...)
		}
		Expect(waits).To(Equal([]float64{5, 10, 20, 30, 30, 5}))
	})

	It("does not bring two full scans forward in a row", func() {
		op.tell(t, full(completed))
		forward := &job{}
		Expect(grow(forward).mayScanFully).To(BeTrue())
		op.tell(t, &outcome{job: forward, ending: completed})
		Expect(endWatch(0, reply{err: keysizes.ErrUnavailable}).mayScanFully).To(BeFalse())

		op.tell(t, full(completed))
		Expect(grow(forward).mayScanFully).To(BeTrue())
	})
})
