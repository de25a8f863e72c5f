package limit

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/keyname"
)

// recheckEvery is how long a refusal is repeated without asking Redis. It is short so that permits which
// another replica returns, and a key that somebody deletes to unblock a client, are noticed.
const recheckEvery = time.Second

// account is one client's standing with one rule on this replica. It has at most one call to Redis under
// way, on behalf of all the requests that are waiting.
type account struct {
	store *store
	quota *quota
	key   string
	// caller names this account's receipt in Redis.
	caller string

	mu      sync.Mutex
	waiting []chan verdict
	calling bool
	calls   int64
	settler *time.Timer

	// The last reply from Redis.
	heard      int64
	heardAt    instant
	granted    int
	left       int
	resetAt    instant
	recheckAt  instant
	permits    int
	leaseUntil instant

	// What Redis has yet to be told.
	unused, owed int

	admitted tally
}

// verdict is a decision, and where its permit came from.
type verdict struct {
	Decision
	// call is the call that granted the permit, or 0 if it was granted without Redis.
	call int64
}

func newAccount(store *store, quota *quota, client string) *account {
	return &account{store: store, quota: quota, key: keyname.Count(quota.name, client), caller: strconv.FormatUint(rand.Uint64(), 36)}
}

// take decides one request.
func (a *account) take() verdict {
	a.mu.Lock()
	if v, ok := a.decide(now()); ok {
		a.mu.Unlock()
		return v
	}
	answer := make(chan verdict, 1)
	a.waiting = append(a.waiting, answer)
	a.startCalling()
	a.mu.Unlock()
	return <-answer
}

// refusal returns the refusal that take would repeat, if there is one.
func (a *account) refusal() (Decision, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	at := now()
	return Decision{Reset: a.resetAt - at}, a.permits == 0 && at < a.recheckAt
}

// giveBack returns the permit of a request that another rule refused.
func (a *account) giveBack(v verdict) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.admitted.removeNewest()
	switch v.call {
	case 0:
		a.owed = max(a.owed-1, 0)
	case a.calls:
		a.permits++
		a.recheckAt = 0
		a.settleLater()
	}
}

// decide answers a request if that needs no call to Redis.
func (a *account) decide(at instant) (verdict, bool) {
	switch {
	case a.permits > 0 && at < a.leaseUntil:
		return a.spend(at), true
	case a.permits == 0 && at < a.recheckAt:
		return a.refuse(at), true
	case a.store.away.Load():
		if !a.calling && a.store.claimProbe(at) {
			a.startCalling()
		}
		return a.decideAlone(at), true
	}
	return verdict{}, false
}

func (a *account) spend(at instant) verdict {
	a.permits--
	a.admitted.add(a.quota, at, a.resetAt)
	// Redis rounds up by a millisecond, which would make a fresh window of 60 s read as 61.
	return verdict{Decision{Allowed: true, Remaining: a.left + a.permits, Reset: max(a.resetAt-at-time.Millisecond, 0)}, a.heard}
}

func (a *account) refuse(at instant) verdict {
	return verdict{Decision: Decision{Reset: a.resetAt - at}}
}

// decideAlone holds the limit on what this replica knows.
func (a *account) decideAlone(at instant) verdict {
	if a.left+a.permits+a.unused == 0 && at < a.resetAt {
		return a.refuse(at)
	}
	a.admitted.expire(at)
	allowed := a.admitted.total < a.quota.requests
	if allowed {
		a.admitted.add(a.quota, at, a.resetAt)
		a.owed++
	}
	return verdict{Decision: Decision{
		Allowed: allowed, Remaining: max(a.quota.requests-a.admitted.total, 0), Reset: a.admitted.groups[0].until - at,
	}}
}

func (a *account) startCalling() {
	if a.calling {
		return
	}
	a.calling = true
	go func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for a.call(); len(a.waiting) > 0; {
			a.call()
		}
		a.calling = false
	}()
}

// call asks Redis once, with mu released meanwhile, and answers every request that it then can.
func (a *account) call() {
	sent := now()
	o := a.nextOrder(sent)
	a.mu.Unlock()
	g, err := a.store.take(a.key, a.caller, a.quota, o)
	a.mu.Lock()
	at := now()
	if err != nil {
		a.answer(len(a.waiting), func() (verdict, bool) { return a.decideAlone(at), true })
		if !errors.Is(err, redis.ErrClosed) {
			a.probeLater()
		}
		return
	}
	a.heard, a.heardAt, a.unused, a.owed = o.call, at, 0, max(a.owed-o.owed, 0)
	a.granted, a.permits, a.left, a.resetAt = g.permits, g.permits, g.left, at+g.reset
	// Redis's clock was read after sent, so this lease ends no later than Redis believes.
	a.leaseUntil = sent + min(a.quota.lease(), g.countsFor-time.Millisecond)
	a.recheckAt = 0
	if g.left == 0 {
		a.recheckAt = at + min(g.reset, recheckEvery)
	}
	// Requests that were waiting when Redis granted their permits need no lease.
	a.answer(min(o.need, g.permits), func() (verdict, bool) { return a.spend(at), true })
	a.answer(len(a.waiting), func() (verdict, bool) { return a.decide(at) })
	if a.permits > 0 {
		a.settleLater()
	}
}

func (a *account) nextOrder(at instant) order {
	a.calls++
	a.unused, a.permits = a.unused+a.permits, 0
	a.admitted.expire(at)
	a.owed = min(a.owed, a.admitted.total)
	o := order{call: a.calls, heard: a.heard, unused: a.unused, need: len(a.waiting), owed: a.owed}
	if o.owed > 0 {
		o.owedFor = a.admitted.groups[len(a.admitted.groups)-1].until - at
	}
	// Only a client that keeps coming gets permits ahead of need: twice what it last used.
	if o.need > 0 && at < a.heardAt+2*a.quota.lease() {
		o.want = 2 * (a.granted - a.unused)
	}
	return o
}

// answer gives verdicts to at most n waiting requests, in order of arrival.
func (a *account) answer(n int, next func() (verdict, bool)) {
	for range n {
		v, ok := next()
		if !ok {
			return
		}
		a.waiting[0] <- v
		a.waiting = a.waiting[1:]
	}
	if len(a.waiting) == 0 {
		a.waiting = nil
	}
}

// probeLater has one of the accounts whose calls failed call again, so that an idle replica notices Redis's return.
func (a *account) probeLater() {
	if a.store.probeTimed.Swap(true) {
		return
	}
	time.AfterFunc(idleProbeEvery, func() {
		a.store.probeTimed.Store(false)
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.store.away.Load() {
			a.startCalling()
		}
	})
}

// settleLater returns spare permits to Redis, for the other replicas, if the client goes quiet.
func (a *account) settleLater() {
	wait := 2 * a.quota.lease()
	if a.settler != nil {
		a.settler.Reset(wait)
		return
	}
	a.settler = time.AfterFunc(wait, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.permits > 0 && !a.store.away.Load() {
			a.startCalling()
		}
	})
}
