package cache

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
)

// event is a read, at its start, or a write, once it was invalidated. Each write raises a price by one.
type event struct {
	id             int64
	price, replica int
	at             time.Time
}

type history struct {
	mu            sync.Mutex
	reads, writes []event
}

func (h *history) record(to *[]event, e event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*to = append(*to, e)
}

// staleReads returns the reads that missed a write made before them on the same replica, or a second
// before them on another.
func (h *history) staleReads() (stale []string) {
	writes := map[int64][]event{}
	for _, w := range h.writes {
		writes[w.id] = append(writes[w.id], w)
	}
	for _, r := range h.reads {
		for _, w := range writes[r.id] {
			age := r.at.Sub(w.at)
			if r.price < w.price && (age > time.Second || age > 0 && r.replica == w.replica) && len(stale) < 10 {
				stale = append(stale, fmt.Sprintf("replica %d read %d for id %d, %v after replica %d wrote %d", r.replica, r.price, r.id, age, w.replica, w.price))
			}
		}
	}
	return stale
}

// runHistory has three replicas read and write with slow loads, while the networks of two of them fail.
// The third stands in for an outbox, and repeats the invalidations that fail.
func runHistory(length time.Duration, invalidate func(replica, int64) error) *history {
	const ids = 40
	server, db, h := startRedis(), newDatabase(), &history{}
	db.stock(ids)
	proxies := []*fixture.Proxy{fixture.StartProxy(GinkgoTB(), server.Addr), fixture.StartProxy(GinkgoTB(), server.Addr)}
	var replicas []replica
	for _, addr := range []string{proxies[0].Addr, proxies[1].Addr, server.Addr} {
		replicas = append(replicas, startReplica(connect(addr), db, func(c *config) {
			c.RedisTimeout, c.Options.LoadLease = 200*time.Millisecond, 300*time.Millisecond
			c.Load = func(ctx context.Context, id int64) (product, error) {
				defer time.Sleep(time.Duration(id%20) * time.Millisecond)
				return db.load(ctx, id)
			}
		}))
		replicas[len(replicas)-1].clock.run()
	}

	var actors sync.WaitGroup
	end, stream := time.Now().Add(length), uint64(0)
	repeat := func(until time.Time, act func(*rand.Rand)) {
		stream++
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), stream))
		actors.Go(func() {
			defer GinkgoRecover()
			act(random)
			for time.Now().Before(until) {
				act(random)
			}
		})
	}
	read := func(i int, id int64) {
		at := time.Now()
		price, err := replicas[i].price(id)
		Expect(err).NotTo(HaveOccurred())
		h.record(&h.reads, event{id, price, i, at})
	}
	for i := range 4 * len(replicas) {
		repeat(end.Add(1200*time.Millisecond), func(random *rand.Rand) {
			read(i%len(replicas), random.Int64N(ids))
			time.Sleep(2 * time.Millisecond)
		})
	}
	for writer := range int64(2) {
		// Writes come in bursts, so that they meet loads, and so that a stale value then has time to show.
		repeat(end, func(random *rand.Rand) {
			id := 2*random.Int64N(ids/2) + writer
			for range 3 {
				row, _ := db.rows.Load(id)
				price, i := row.(product).Price+1, random.IntN(len(replicas))
				db.set(id, price)
				err := invalidate(replicas[i], id)
				for err != nil {
					time.Sleep(10 * time.Millisecond)
					i = 2
					err = invalidate(replicas[i], id)
				}
				h.record(&h.writes, event{id, price, i, time.Now()})
				for i := range replicas {
					actors.Go(func() { defer GinkgoRecover(); read(i, id) })
				}
				time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
			}
			time.Sleep(60 * time.Millisecond)
		})
	}
	for _, proxy := range proxies {
		repeat(end, func(random *rand.Rand) {
			time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
			faults := []func(){proxy.Partition, proxy.Cut, func() { proxy.Delay(40 * time.Millisecond) }, func() { proxy.LoseReply("evalsha") }}
			faults[random.IntN(len(faults))]()
			time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
			proxy.Heal()
		})
	}
	actors.Wait()
	time.Sleep(time.Second)
	for i := range ids * len(replicas) {
		read(i/ids, int64(i%ids))
	}
	return h
}

var _ = Describe("A random history of reads, writes and network faults", func() {
	It("has no stale read", func() {
		h := runHistory(5*time.Second, func(r replica, id int64) error { return r.Invalidate(ctx, id) })
		Expect(h.writes).NotTo(BeEmpty())
		Expect(h.staleReads()).To(BeEmpty())
	})

	It("is found to have some when writers do not invalidate", func() {
		h := runHistory(500*time.Millisecond, func(r replica, id int64) error { _, err := r.price(id); return err })
		Expect(h.staleReads()).NotTo(BeEmpty())
	})
})
