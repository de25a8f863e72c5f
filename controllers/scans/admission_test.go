package scans

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("Admission", func() {
	const masters = 3
	var clock fakeClock
	var a *admission
	BeforeEach(func() {
		clock = newFakeClock()
		a = newAdmission(clock, masters)
	})
	takeAllTurns := func(ctx context.Context, q queue) {
		GinkgoHelper()
		for range turnsPerQueue {
			Expect(a.awaitTurn(ctx, q)).Error().NotTo(HaveOccurred())
		}
	}
	// briefly is for a wait that nothing but its context can end.
	briefly := func(ctx context.Context) context.Context {
		ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		DeferCleanup(cancel)
		return ctx
	}

	It("gives a guard whose scans are short a turn while new and slow ones have taken all of theirs", func(ctx context.Context) {
		takeAllTurns(ctx, neverScanned)
		takeAllTurns(ctx, queueAfter(time.Minute))
		Expect(a.awaitTurn(ctx, queueAfter(time.Second))).Error().NotTo(HaveOccurred())
	}, NodeTimeout(fixture.Patience))

	It("takes a turn back after 3 s", func(ctx context.Context) {
		takeAllTurns(ctx, neverScanned)
		clock.Step(3*time.Second - 1)
		Expect(a.awaitTurn(briefly(ctx), neverScanned)).Error().To(MatchError(context.DeadlineExceeded))
		clock.Step(1)
		takeAllTurns(ctx, neverScanned)
	}, NodeTimeout(fixture.Patience))

	It("holds a long scan back until there is memory for it, and never a short one", func(ctx context.Context) {
		large, small := []keyspace.Server{{KeysAtLogin: fewKeys + 1}}, []keyspace.Server{{KeysAtLogin: fewKeys}}
		var free func()
		for range masters {
			var err error
			free, err = a.awaitMemory(ctx, neverScanned, large)
			Expect(err).NotTo(HaveOccurred())
		}
		Expect(a.awaitMemory(ctx, neverScanned, small)).Error().NotTo(HaveOccurred())
		Expect(a.awaitMemory(briefly(ctx), shortScans, large)).Error().To(MatchError(context.DeadlineExceeded))
		Expect(a.awaitMemory(briefly(ctx), longScans, small)).Error().To(MatchError(context.DeadlineExceeded))
		free()
		Expect(a.awaitMemory(ctx, longScans, large)).Error().NotTo(HaveOccurred())
	}, NodeTimeout(fixture.Patience))
})
