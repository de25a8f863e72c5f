package cache

import (
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// testClock stands still until a spec moves it. So a replica keeps the time limits that users get, and yet
// a busy machine never looks like an outage to it.
type testClock struct {
	offset       atomic.Int64
	runningSince atomic.Pointer[time.Time]
}

// now is a nanosecond later at each call, so that readings show the order of events.
func (c *testClock) now() time.Duration {
	now := time.Duration(c.offset.Add(1))
	if since := c.runningSince.Load(); since != nil {
		now += time.Since(*since)
	}
	return now
}

func (c *testClock) advance(by time.Duration) { c.offset.Add(int64(by)) }

// run lets the clock follow real time from now on. Call it once.
func (c *testClock) run() { c.runningSince.Store(new(time.Now())) }

// awaitHeartbeat returns once the replica has handled all that Redis reported before the call.
func (r replica) awaitHeartbeat() {
	GinkgoHelper()
	called := r.now()
	Eventually(r.watcher.all).WithArguments(func(l *link) bool { return l.alive(called + maxStale) }).Should(BeTrue())
}

// elapse advances the clock of a replica whose Redis is well, in steps too short to look like an outage.
func (r replica) elapse(d time.Duration) {
	GinkgoHelper()
	for ; d > 0; d -= probeEvery {
		r.clock.advance(min(d, probeEvery))
		r.awaitHeartbeat()
		next := r.now() + maxStale
		Eventually(r.watcher.all).WithArguments(func(l *link) bool { return l.commandsWork(next + probeEvery/2) }).Should(BeTrue())
	}
}

// expectWithinASecond checks the promise on staleness for a change just made, on a replica that is out of
// touch with Redis. It reads all through that second, which must not keep the old value alive.
func (r replica) expectWithinASecond(id int64, price int) {
	GinkgoHelper()
	for range 10 {
		Expect(r.price(id)).Error().NotTo(HaveOccurred())
		r.clock.advance(100 * time.Millisecond)
	}
	Expect(r.price(id)).To(Equal(price))
}
