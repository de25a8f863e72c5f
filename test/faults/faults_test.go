package faults_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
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
	// meanwhile, if set, injects a second fault while this one holds.
	meanwhile func()
}

// part is a set of things that faults break.
type part int

const (
	malls part = 1 << iota
	managers
	servers
	network
	sentinels
	database
)

type fault struct {
	name string
	// inject returns when the fault has ended.
	inject func(*world, throw)
	// No second fault strikes a part that is broken, or needs one that is.
	breaks, needs part
	// holds says that inject calls hold.
	holds, forgets bool
}

var (
	faults = []fault{
		{name: "kill a mall", inject: (*world).killMall, breaks: malls, needs: database, holds: true, forgets: true},
		{name: "kill the leader", inject: (*world).killLeader, breaks: managers},
		{name: "kill a master", inject: (*world).killMaster, breaks: servers, forgets: true},
		{name: "fail over and lose writes", inject: (*world).loseWrites, breaks: servers, holds: true, forgets: true},
		{name: "flush", inject: (*world).flush, breaks: servers, forgets: true},
		{name: "evict", inject: (*world).evict, breaks: servers, holds: true, forgets: true},
		{name: "drop replies", inject: (*world).dropReplies, breaks: network, needs: sentinels | database, holds: true},
		{name: "delay", inject: (*world).delay, breaks: network, holds: true},
		{name: "cut off a mall", inject: (*world).cutOffMall, breaks: network, holds: true},
		{name: "cut off Redis", inject: (*world).cutOffRedis, breaks: network, holds: true},
		{name: "restart PostgreSQL", inject: (*world).restartPostgres, breaks: database, holds: true},
		{name: "cut off the API server", inject: (*world).cutOffAPIServer, breaks: managers, holds: true},
	}
	// Alone, this fault changes little, so it is left to the rounds that overlap.
	sentinelFault = fault{name: "cut off the Sentinel", inject: (*world).cutOffSentinel, breaks: sentinels, holds: true}
)

type dice struct{ *rand.Rand }

func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)))).Round(time.Millisecond)
}

func (d dice) throw() throw {
	return throw{hold: d.between(1500*time.Millisecond, 4*time.Second), mall: d.IntN(len(mallUsers)), silent: d.IntN(2) == 0}
}

// injectFaults runs rounds, each of every fault in a new order. The first round is always finished, and has one
// fault at a time. In the others, two of three faults that hold have a second one strike meanwhile.
func (w *world) injectFaults() {
	dice, end, kinds := dice{rand.New(rand.NewPCG(*seed, 0))}, w.now()+*duration, faults
	for round := 0; ; round++ {
		if round == 1 && w.redis.toSentinel != nil {
			kinds = append(slices.Clone(faults), sentinelFault)
		}
		for _, i := range dice.Perm(len(kinds)) {
			if round > 0 && w.now() > end {
				return
			}
			w.wait(dice.between(200*time.Millisecond, 2*time.Second))
			first, th := kinds[i], dice.throw()
			if round > 0 && first.holds && dice.IntN(3) > 0 {
				others := slices.DeleteFunc(slices.Clone(kinds), func(f fault) bool { return (f.breaks|f.needs)&first.breaks != 0 })
				th.meanwhile = func() {
					w.wait(dice.between(0, time.Second))
					w.strike("meanwhile, ", others[dice.IntN(len(others))], dice.throw())
				}
			}
			w.strike("", first, th)
		}
	}
}

func (w *world) strike(when string, f fault, th throw) {
	w.tenant.awaitWatch()
	w.tenant.noteDenials(w.t)
	start := w.now()
	w.t.Logf("%s: %s%s (%s, mall %d, silent %t)", start.Round(time.Millisecond), when, f.name, th.hold, th.mall, th.silent)
	f.inject(w, th)
	note(w.recorder, &w.Faults, history.Fault{Span: w.since(start), Name: f.name, Forgets: f.forgets})
}

// hold lets a fault last its time, or until the second one has ended.
func (w *world) hold(th throw) {
	end := w.now() + th.hold
	if th.meanwhile != nil {
		th.meanwhile()
	}
	w.wait(end - w.now())
}

// killMall spares the first mall, in which a leak can then build up for the whole run.
func (w *world) killMall(th throw) {
	mall := max(th.mall, 1)
	if w.shop.malls[mall].Ended() {
		w.t.Errorf("mall %d ended by itself", mall)
	}
	w.shop.malls[mall].Kill()
	th.hold /= 2
	w.hold(th)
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
	w.hold(th)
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
	w.hold(th)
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
	w.hold(th)
	fixture.Await(w.t, "a lost reply", func() error { return rose("the count", before, lost()) })
	stop()
	each(lanes, (*fixture.Proxy).Heal)
}

func (w *world) delay(th throw) {
	lanes := w.redis.lanes(victims...)
	each(lanes, func(lane *fixture.Proxy) { lane.Delay(th.hold / 40) })
	each(w.redis.lanes(mallUsers[th.mall]), func(lane *fixture.Proxy) { lane.Delay(th.hold / 3) }) // Around the mall's timeouts.
	w.hold(th)
	each(lanes, (*fixture.Proxy).Heal)
}

func (w *world) cutOffMall(th throw) { w.sever(th, w.redis.lanes(mallUsers[th.mall])...) }

func (w *world) cutOffRedis(th throw) { w.sever(th, w.redis.lanes(victims...)...) }

// cutOffSentinel cuts off all malls alike. One that alone stays with a deposed master is promised nothing.
func (w *world) cutOffSentinel(th throw) { w.sever(th, w.redis.toSentinel) }

func (w *world) cutOffAPIServer(th throw) {
	th.hold *= 3 // Sometimes longer than the 10 s for which a leader tries to renew its lease.
	w.sever(th, w.operators.network)
}

func (w *world) sever(th throw, lanes ...*fixture.Proxy) {
	if th.silent {
		each(lanes, (*fixture.Proxy).Partition)
	} else {
		each(lanes, (*fixture.Proxy).Cut)
	}
	w.hold(th)
	each(lanes, (*fixture.Proxy).Heal)
}

func (w *world) restartPostgres(th throw) {
	start := w.now()
	w.postgres.Stop()
	th.hold /= 2
	w.hold(th)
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
