package scans

import (
	"slices"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// holdWrites makes each write of a status wait. The channel gets the function that lets one through.
func (op *operator) holdWrites() <-chan func() {
	held := make(chan func(), 10)
	op.beforeWrite = func(v1alpha1.CacheGuardStatus) {
		released := make(chan struct{})
		held <- sync.OnceFunc(func() { close(released) })
		select {
		case <-released:
		case <-op.ctx.Done():
		}
	}
	return held
}

var _ = DescribeTable("A scan stores its deletions", func(earlierInTheHour, bigKeys int, totals []int64) {
	op, redis := newOperator(), startRedis(bigKeys)
	guard := newGuard("shop", redis.Addr)
	guard.Status.Ledger = v1alpha1.Ledger{}.With(op.clock.Now(), int64(earlierInTheHour), 0)
	w := op.startWorker(guard)
	var stored, deleted []int64
	op.beforeWrite = func(status v1alpha1.CacheGuardStatus) {
		stored = append(stored, status.TotalUnlinked)
		deleted = append(deleted, int64(bigKeys)-redis.Client.DBSize(op.ctx).Val())
	}

	Expect(op.runJob(w, &job{}).err).To(Succeed())
	Expect(stored).To(Equal(deleted), "a key was deleted during a write")
	Expect(slices.Compact(stored)).To(Equal(totals))
},
	Entry("one by one for the whole default budget", 0, 100, countTo(100)),
	Entry("20 at a time once the hour has had 100", 100, 70, []int64{0, 20, 40, 60, 70}),
	Entry("in both ways if the hour's 100th is among them", 97, 30, []int64{0, 1, 2, 3, 23, 30}),
)

func countTo(last int64) (numbers []int64) {
	for n := range last + 1 {
		numbers = append(numbers, n)
	}
	return numbers
}

var _ = Describe("The gate", func() {
	var op *operator
	var w *worker
	var unlink func()
	var beforeChange func() error
	BeforeEach(func() {
		op = newOperator()
		w = op.startWorker(newGuard("shop", noRedis))
		options := w.engineOptions(w.status.snapshot(), nil)
		unlink = func() { options.OnUnlink(v1alpha1.Unlink{Key: "big:1"}) }
		beforeChange = func() error { return options.BeforeChange(op.ctx) }
	})

	It("closes once another operator has the lease", func() {
		Expect(beforeChange()).To(Succeed())
		op.loseLease()
		Expect(beforeChange()).To(MatchError(errNotLeader))
	})

	It("lets no goroutine through on the strength of a write that another has only begun", func() {
		unlink()
		held := op.holdWrites()
		var releaseFirst, releaseSecond func()
		first := inBackground(beforeChange)
		Eventually(held).Should(Receive(&releaseFirst))
		second := inBackground(beforeChange)
		Eventually(func() int { return len(held) + len(second) }).Should(Equal(1))
		Expect(held).To(Receive(&releaseSecond))

		releaseSecond()
		Eventually(second).Should(Receive(Succeed()))
		Expect(op.stored(w).TotalUnlinked).To(BeEquivalentTo(1))
		releaseFirst()
		Eventually(first).Should(Receive(Succeed()))
	})

	It("loses no deletion when many goroutines make them", func() {
		const goroutines, each = 16, 5
		var running sync.WaitGroup
		for range goroutines {
			running.Go(func() {
				defer GinkgoRecover()
				for range each {
					unlink()
					Expect(beforeChange()).To(Succeed())
				}
			})
		}
		running.Wait()
		Expect(op.stored(w).TotalUnlinked).To(BeEquivalentTo(goroutines * each))
	})
})

var _ = Describe("A worker's status", func() {
	var op *operator
	var w *worker
	BeforeEach(func() {
		op = newOperator()
		w = op.startWorker(newGuard("shop", noRedis))
	})
	setTotal := func(total int64) {
		w.status.edit(func(guard *v1alpha1.CacheGuard) { guard.Status.TotalUnlinked = total })
	}
	save := func() error { return w.status.save(op.ctx) }

	It("can be edited and saved while a write hangs, and that write is then dropped", func() {
		held := op.holdWrites()
		var releaseOld, releaseNew func()
		setTotal(1)
		old := inBackground(save)
		Eventually(held).Should(Receive(&releaseOld))

		recent := inBackground(func() error {
			setTotal(2)
			return save()
		})
		Eventually(held).Should(Receive(&releaseNew))
		op.beforeWrite = nil
		releaseNew()
		Eventually(recent).Should(Receive(Succeed()))
		setTotal(3)
		releaseOld()
		Eventually(old).Should(Receive(Succeed()))
		Expect(op.stored(w).TotalUnlinked).To(BeEquivalentTo(2))
		_, unsaved := w.status.unlinkCounts()
		Expect(unsaved).To(BeEquivalentTo(1))
	})

	It("is not written once another operator has the lease", func() {
		op.loseLease()
		setTotal(1)
		Expect(save()).To(MatchError(errNotLeader))
		Expect(op.stored(w).TotalUnlinked).To(BeZero())
	})
})
