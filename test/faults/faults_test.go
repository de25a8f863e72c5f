package faults_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/faults/history"
	"cacheguard.dev/cacheguard/test/fixture"
)

// throw is what the seed decides about one fault.
type throw struct {
	hold time.Duration
	mall int
	// silent makes a broken network swallow what is sent, where otherwise it closes connections.
	silent bool
}

// Each fault has ended when its function returns.
var faults = []struct {
	name    string
	forgets bool
	inject  func(*world, throw)
}{
	{"kill a mall", true, (*world).killMall},
	{"kill the leader", false, (*world).killLeader},
	{"kill a master", true, (*world).killMaster},
	{"fail over and lose writes", true, (*world).loseWrites},
	{"flush", true, (*world).flush},
	{"evict", true, (*world).evict},
	{"drop replies", false, (*world).dropReplies},
	{"delay", false, (*world).delay},
	{"cut off a mall", false, func(w *world, th throw) { w.sever(th, w.redis.lanes(mallUsers[th.mall])...) }},
	{"cut off Redis", false, func(w *world, th throw) { w.sever(th, w.redis.lanes(victims...)...) }},
	{"restart PostgreSQL", false, (*world).restartPostgres},
	{"cut off the API server", false, func(w *world, th throw) {
		th.hold *= 3 // Sometimes longer than the 10 s for which a leader tries to renew its lease.
		w.sever(th, w.operators.network)
	}},
}

// injectFaults runs rounds, each of every fault in a new order. The first round is always finished.
func (w *world) injectFaults() {
	dice, end := rand.New(rand.NewPCG(*seed, 0)), w.now()+*duration
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(dice.Int64N(int64(most-least)))).Round(time.Millisecond)
	}
	for round := 0; ; round++ {
		for _, i := range dice.Perm(len(faults)) {
			if round > 0 && w.now() > end {
				return
			}
			w.wait(between(200*time.Millisecond, 2*time.Second))
			fault, th := faults[i], throw{between(1500*time.Millisecond, 4*time.Second), dice.IntN(len(mallUsers)), dice.IntN(2) == 0}
			w.tenant.awaitWatch()
			w.tenant.noteDenials(w.t)
			start := w.now()
			w.t.Logf("%s: %s (%s, mall %d, silent %t)", start.Round(time.Millisecond), fault.name, th.hold, th.mall, th.silent)
			fault.inject(w, th)
			note(w.recorder, &w.Faults, history.Fault{Span: w.since(start), Name: fault.name, Forgets: fault.forgets})
		}
	}
}

// killMall spares the first mall, in which a leak can then build up for the whole run.
func (w *world) killMall(th throw) {
	mall := max(th.mall, 1)
	if w.shop.malls[mall].Ended() {
		w.t.Errorf("mall %d ended by itself", mall)
	}
	w.shop.malls[mall].Kill()
	w.wait(th.hold / 2)
	w.shop.open(mall)
}

// killLeader does not wait for the successor, so the next faults strike during the election.
func (w *world) killLeader(throw) { w.operators.awaitLeader().Kill() }

func (w *world) failOver(replace func()) {
	start := w.now()
	replace()
	note(w.recorder, &w.Failovers, w.since(start))
}

func (w *world) killMaster(throw) {
	w.failOver(func() {
		w.redis.master.Kill()
		w.redis.elect()
	})
	w.redis.replica.Restart()
	w.redis.rejoin()
	w.redis.awaitReplication()
}

func (w *world) loseWrites(th throw) {
	witness := fmt.Sprint("witness:{b}:", w.now()) // The tag is for a slot of the first master.
	lane := w.redis.master.gateway.lanes[replication]
	lane.Partition()
	w.redis.do(w.redis.master.Redis, "SET", witness, "acknowledged")
	w.wait(th.hold)
	w.failOver(w.redis.depose)
	lane.Cut()
	lane.Heal()
	w.redis.awaitReplication()
	if err := w.redis.master.Client.Get(ctx, witness).Err(); !errors.Is(err, redis.Nil) {
		w.t.Errorf("the failover was to lose a write, but reading that gave the error %v", err)
	}
}

func (w *world) flush(throw) {
	for _, master := range w.redis.masters() {
		w.redis.do(master.Redis, "FLUSHALL")
	}
}

// evict leaves each master a little room, and writes far more than that.
func (w *world) evict(th throw) {
	const room, fillerBytes = 64 << 10, 8 << 10
	statistic := func(n *node, section, name string) int {
		value, err := strconv.Atoi(n.Client.InfoMap(ctx, strings.ToLower(section)).Item(section, name))
		fixture.Check(w.t, err)
		return value
	}
	evicted := map[*node]int{}
	for _, master := range w.redis.masters() {
		evicted[master] = statistic(master, "Stats", "evicted_keys")
		w.redis.do(master.Redis, "CONFIG", "SET", "maxmemory", statistic(master, "Memory", "used_memory")+room)
	}
	stop := background(w.t, func() {
		// Redis refuses this when it has nothing left to evict, which is part of the fault.
		w.tenant.client.Set(ctx, fmt.Sprint("filler:", w.now()), strings.Repeat("x", fillerBytes), 10*time.Second)
		time.Sleep(10 * time.Millisecond)
	})
	w.wait(th.hold)
	for master, before := range evicted {
		fixture.Await(w.t, "an eviction", func() error { return rose("evicted_keys", before, statistic(master, "Stats", "evicted_keys")) })
		w.redis.do(master.Redis, "CONFIG", "SET", "maxmemory", 0)
	}
	stop()
}

// dropReplies lets scripts run, which make every change to Redis, and closes their connections unanswered.
func (w *world) dropReplies(th throw) {
	lanes := w.redis.lanes(victims...)
	lost := func() (n int) {
		for _, lane := range lanes {
			n += lane.LostReplies()
		}
		return n
	}
	before := lost()
	stop := background(w.t, func() {
		each(lanes, func(lane *fixture.Proxy) { lane.LoseReply("eval") })
		time.Sleep(100 * time.Millisecond)
	})
	w.wait(th.hold)
	fixture.Await(w.t, "a lost reply", func() error { return rose("the count", before, lost()) })
	stop()
	each(lanes, (*fixture.Proxy).Heal)
}

func (w *world) delay(th throw) {
	lanes := w.redis.lanes(victims...)
	each(lanes, func(lane *fixture.Proxy) { lane.Delay(th.hold / 40) })
	each(w.redis.lanes(mallUsers[th.mall]), func(lane *fixture.Proxy) { lane.Delay(th.hold / 3) }) // Around the mall's timeouts.
	w.wait(th.hold)
	each(lanes, (*fixture.Proxy).Heal)
}

func (w *world) sever(th throw, lanes ...*fixture.Proxy) {
	if th.silent {
		each(lanes, (*fixture.Proxy).Partition)
	} else {
		each(lanes, (*fixture.Proxy).Cut)
	}
	w.wait(th.hold)
	each(lanes, (*fixture.Proxy).Heal)
}

func (w *world) restartPostgres(th throw) {
	start := w.now()
	w.postgres.Stop()
	w.wait(th.hold / 2)
	w.postgres.Restart()
	note(w.recorder, &w.Stalls, w.since(start))
}

func each(lanes []*fixture.Proxy, change func(*fixture.Proxy)) {
	for _, lane := range lanes {
		change(lane)
	}
}

func rose(what string, before, now int) error {
	if now <= before {
		return fmt.Errorf("%s is still %d", what, now)
	}
	return nil
}
