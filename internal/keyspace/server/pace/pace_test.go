package pace

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

// These tests run on synctest's clock, which needs a *testing.T, so they are not Ginkgo specs.

const (
	page = 300 * time.Microsecond
	// span is how long a simulated scan runs.
	span = 10 * time.Second
)

// mainThread simulates a server that runs one request at a time, in the order of arrival.
type mainThread struct {
	turn chan struct{}
	cpu  time.Duration
	// stretch is how many times longer than its CPU time a request takes, as on a loaded machine.
	stretch time.Duration
}

func newMainThread() *mainThread {
	return &mainThread{turn: make(chan struct{}, 1), cpu: time.Hour, stretch: 1}
}

func (m *mainThread) run(cost time.Duration) Timing {
	began := time.Now()
	m.turn <- struct{}{}
	defer func() { <-m.turn }()
	time.Sleep(cost * m.stretch)
	m.cpu += cost
	return Timing{Elapsed: time.Since(began), CPUBefore: m.cpu - cost, CPUAfter: m.cpu}
}

// simulation runs scans and other clients side by side, for the length of span.
type simulation struct {
	Gomega
	ctx     context.Context
	set     Set
	server  *mainThread
	running sync.WaitGroup
}

func simulate(t *testing.T, name string, test func(*simulation)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), span)
			defer cancel()
			s := &simulation{Gomega: NewWithT(t), ctx: ctx, server: newMainThread()}
			defer s.running.Wait()
			test(s)
		})
	})
}

// client works for one time and rests for another, in turn.
func (s *simulation) client(work, rest time.Duration) {
	s.running.Go(func() {
		for Sleep(s.ctx, rest) == nil {
			s.server.run(work)
		}
	})
}

// scan starts a scan with four goroutines, as a walk has. The result waits for the simulation to end, and
// returns the percentage of the time that the scan's requests took.
func (s *simulation) scan(percent float64, cost time.Duration, roundTrip func(time.Duration) Timing) func() float64 {
	pacer := s.set.NewPacer("server", percent/100)
	var used [4]time.Duration
	for i := range used {
		s.running.Go(func() {
			for {
				if _, err := pacer.Do(s.ctx, func() Timing { return roundTrip(cost) }); err != nil {
					return
				}
				used[i] += cost
			}
		})
	}
	return func() float64 {
		s.running.Wait()
		return 100 * float64(used[0]+used[1]+used[2]+used[3]) / float64(span)
	}
}

// about matches a percentage that is within a share, and not much under it.
func about(percent float64) OmegaMatcher {
	return And(BeNumerically(">", 0.85*percent), BeNumerically("<", 1.03*percent))
}

func TestOneScan(t *testing.T) {
	for _, percent := range []float64{1, 10, 60} {
		simulate(t, fmt.Sprint("takes its share of an idle server: ", percent), func(s *simulation) {
			s.Expect(s.scan(percent, page, s.server.run)()).To(about(percent))
		})
	}
	simulate(t, "never waits if it is unpaced", func(s *simulation) {
		s.Expect(s.scan(100, page, s.server.run)()).To(about(100))
	})
	for _, work := range []time.Duration{90 * time.Microsecond, 9 * time.Millisecond, 90 * time.Millisecond} {
		simulate(t, fmt.Sprint("keeps most of its speed on a server that is 47% busy with requests of ", work), func(s *simulation) {
			s.client(work, work*10/9)
			s.Expect(s.scan(10, page, s.server.run)()).To(And(BeNumerically(">", 6.5), BeNumerically("<", 10)))
		})
	}
	simulate(t, "is not charged for a loaded machine", func(s *simulation) {
		s.server.stretch = 4
		s.Expect(s.scan(10, page, s.server.run)()).To(about(10))
	})
	simulate(t, "is charged in full for its own costly requests", func(s *simulation) {
		s.client(20*time.Millisecond, 100*time.Millisecond)
		pacer := s.set.NewPacer("server", 0.1)
		request := func(cost time.Duration) time.Time {
			var began time.Time
			_, err := pacer.Do(s.ctx, func() Timing { began = time.Now(); return s.server.run(cost) })
			s.Expect(err).NotTo(HaveOccurred())
			return began
		}
		costly := request(300 * time.Millisecond)
		s.Expect(request(page).Sub(costly)).To(BeNumerically(">=", 3*time.Second))
	})
	simulate(t, "backs off on a saturated server, and still moves", func(s *simulation) {
		s.client(time.Millisecond, 0)
		s.Expect(s.scan(10, page, s.server.run)()).To(And(BeNumerically(">", 0.5), BeNumerically("<", 2)))
	})
	simulate(t, "makes up for only a little of a pause, and not in one burst", func(s *simulation) {
		pacer := s.set.NewPacer("server", 0.1)
		usedIn := func(period time.Duration) (used time.Duration) {
			for end := time.Now().Add(period); time.Now().Before(end); used += page {
				_, err := pacer.Do(s.ctx, func() Timing { return s.server.run(page) })
				s.Expect(err).NotTo(HaveOccurred())
			}
			return used
		}
		usedIn(time.Second)
		time.Sleep(5 * time.Second)
		s.Expect(usedIn(20 * time.Millisecond)).To(BeNumerically("<", 5*time.Millisecond))
		s.Expect(usedIn(time.Second)).To(BeNumerically("<", 126*time.Millisecond))
	})
}

func TestUnreliableCPUClock(t *testing.T) {
	for name, read := range map[string]func(time.Duration) time.Duration{
		"is blocked":             func(time.Duration) time.Duration { return 0 },
		"stands still":           func(time.Duration) time.Duration { return time.Hour },
		"moves in steps of 10ms": func(cpu time.Duration) time.Duration { return cpu.Truncate(10 * time.Millisecond) },
		"runs backwards":         func(cpu time.Duration) time.Duration { return 2*time.Hour - cpu },
	} {
		simulate(t, "a scan keeps to its share if the clock "+name, func(s *simulation) {
			used := s.scan(10, page, func(cost time.Duration) Timing {
				timing := s.server.run(cost)
				timing.CPUBefore, timing.CPUAfter = read(timing.CPUBefore), read(timing.CPUAfter)
				return timing
			})
			s.Expect(used()).To(about(10))
		})
	}
}

func TestScansOfOneServer(t *testing.T) {
	simulate(t, "each keep their own share", func(s *simulation) {
		small, large := s.scan(1, page, s.server.run), s.scan(10, page, s.server.run)
		s.Expect(small()).To(about(1))
		s.Expect(large()).To(about(10))
	})
	simulate(t, "split a share that they have in common, whatever their requests cost", func(s *simulation) {
		scans := []func() float64{s.scan(9, page, s.server.run), s.scan(9, page, s.server.run), s.scan(9, 4*page, s.server.run)}
		for _, used := range scans {
			s.Expect(used()).To(about(3))
		}
	})
	simulate(t, "are not charged for a peer whose replies stall", func(s *simulation) {
		s.scan(10, page, func(time.Duration) Timing {
			time.Sleep(3 * time.Second)
			return Timing{Elapsed: 3 * time.Second}
		})
		s.Expect(s.scan(10, page, s.server.run)()).To(BeNumerically(">", 4.9))
	})
	simulate(t, "take over the part of a peer that hangs", func(s *simulation) {
		s.scan(10, page, func(time.Duration) Timing {
			<-s.ctx.Done()
			return Timing{}
		})
		s.Expect(s.scan(10, page, s.server.run)()).To(about(10))
	})
	simulate(t, "keep their part when another server claims the same identity and huge costs", func(s *simulation) {
		s.scan(10, time.Minute, newMainThread().run)
		s.scan(10, time.Second/10, newMainThread().run)
		s.Expect(s.scan(10, page, s.server.run)()).To(BeNumerically(">", 4.5))
	})
	simulate(t, "are forgotten once they have ended", func(s *simulation) {
		s.scan(10, page, s.server.run)()
		time.Sleep(time.Second)
		s.set.NewPacer("another", 0.1)
		s.Expect(s.set.groups).To(BeEmpty())
	})
}

func TestAlone(t *testing.T) {
	// waitBehind returns how long a scan waits while others each hold the server for a time.
	waitBehind := func(s *simulation, holders int, hold time.Duration) (waited time.Duration) {
		for range holders {
			s.running.Go(func() {
				err := s.set.NewPacer("server", 1).Alone(context.Background(), func() error { return Sleep(context.Background(), hold) })
				s.Expect(err).NotTo(HaveOccurred())
			})
		}
		synctest.Wait()
		began := time.Now()
		s.Expect(s.set.NewPacer("server", 0.1).Alone(context.Background(), func() error {
			waited = time.Since(began)
			return nil
		})).To(Succeed())
		return waited
	}
	simulate(t, "waits for another scan's work", func(s *simulation) {
		s.Expect(waitBehind(s, 1, time.Minute)).To(Equal(time.Minute))
	})
	simulate(t, "stops waiting for a scan that does not let go", func(s *simulation) {
		s.Expect(waitBehind(s, 1, time.Hour)).To(Equal(maxWaitAlone))
	})
	simulate(t, "waits no longer behind many", func(s *simulation) {
		s.Expect(waitBehind(s, 20, time.Minute)).To(BeNumerically("<=", maxWaitAlone))
	})
}
