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

// bucket is this replica's state for one client under one rule. It has at most one call to Redis under
// way, on behalf of all the requests that are waiting.
type bucket struct {
	store *store
	quota *quota
	key   string
	// caller is the field of the key in which Redis remembers this bucket's last call.
	caller string

	mu          sync.Mutex
	waiting     []chan result
	calling     bool
	calls       int64
	refundTimer *time.Timer

	// acked numbers the last call whose reply arrived, at ackedAt.
	acked   int64
	ackedAt instant
	// That reply granted so many permits, left so many in Redis, and said that more are free at resetAt.
	granted, left int
	resetAt       instant
	// Until recheckAt, a request that finds no permit is refused without a call.
	recheckAt instant
	// permits are those granted and not yet spent. They may be spent until leaseUntil.
	permits    int
	leaseUntil instant

	// The next call gives back the unused permits, and counts the requests that were admitted without Redis.
	unused, unreported int

	admitted localWindow
}

// result is a decision, and where its permit came from.
type result struct {
	Decision
	// call is the call that granted the permit, or 0 if it was granted without Redis.
	call int64
}

func newBucket(store *store, quota *quota, client string) *bucket {
	return &bucket{store: store, quota: quota, key: keyname.Count(quota.name, client), caller: strconv.FormatUint(rand.Uint64(), 36)}
}

// take decides one request.
func (b *bucket) take() result {
	b.mu.Lock()
	r, decided := b.decide(now())
	if decided {
		b.mu.Unlock()
		return r
	}
	answer := make(chan result, 1)
	b.waiting = append(b.waiting, answer)
	b.startCalling()
	b.mu.Unlock()
	return <-answer
}

// cachedRefusal returns the refusal that take would repeat, if there is one.
func (b *bucket) cachedRefusal() (Decision, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := now()
	return Decision{Reset: b.resetAt - at}, b.permits == 0 && at < b.recheckAt
}

// refund returns the permit of a request that another rule refused.
func (b *bucket) refund(r result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.admitted.removeNewest()
	switch r.call {
	case 0:
		b.unreported = max(b.unreported-1, 0)
	case b.calls:
		b.permits++
		b.recheckAt = 0
		b.refundSpareLater()
	}
}

// decide answers a request if that needs no call to Redis.
func (b *bucket) decide(at instant) (result, bool) {
	switch {
	case b.permits > 0 && at < b.leaseUntil:
		return b.spend(at), true
	case b.permits == 0 && at < b.recheckAt:
		return b.refuse(at), true
	case b.store.degraded.Load():
		b.probeIfDue(at)
		return b.decideLocally(at), true
	}
	return result{}, false
}

func (b *bucket) spend(at instant) result {
	b.permits--
	b.admitted.add(b.quota, at, b.resetAt)
	// Redis rounds up by a millisecond, which would make a fresh window of 60 s read as 61.
	return result{Decision{Allowed: true, Remaining: b.left + b.permits, Reset: max(b.resetAt-at-time.Millisecond, 0)}, b.acked}
}

func (b *bucket) refuse(at instant) result {
	return result{Reset: b.resetAt - at}
}

// decideLocally decides without Redis, by the requests that this replica has admitted.
func (b *bucket) decideLocally(at instant) result {
	if b.left+b.permits+b.unused == 0 && at < b.resetAt {
		return b.refuse(at)
	}
	b.admitted.expire(at)
	allowed := b.admitted.total < b.quota.requests
	if allowed {
		b.admitted.add(b.quota, at, b.resetAt)
		b.unreported++
	}
	return result{Allowed: allowed, Remaining: max(b.quota.requests-b.admitted.total, 0), Reset: b.admitted.groups[0].until - at}
}

// startCalling calls Redis in the background, once and then for as long as requests wait. mu must be held.
func (b *bucket) startCalling() {
	if b.calling {
		return
	}
	b.calling = true
	go func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.call()
		for len(b.waiting) > 0 {
			b.call()
		}
		b.calling = false
	}()
}

// call asks Redis once, with mu released meanwhile, and answers every request that it then can.
func (b *bucket) call() {
	sent := now()
	request := b.nextRequest(sent)
	b.mu.Unlock()
	reply, err := b.store.take(b.key, b.caller, b.quota, request)
	b.mu.Lock()
	at := now()
	if err != nil {
		b.answer(len(b.waiting), func() (result, bool) { return b.decideLocally(at), true })
		if !errors.Is(err, redis.ErrClosed) {
			b.probeLater()
		}
		return
	}
	b.acked, b.ackedAt, b.unused, b.unreported = request.call, at, 0, max(b.unreported-request.unreported, 0)
	b.granted, b.permits, b.left, b.resetAt = reply.permits, reply.permits, reply.left, at+reply.reset
	// Redis's clock was read after sent, so this lease ends no later than Redis believes.
	b.leaseUntil = sent + min(b.quota.lease(), reply.permitTTL-time.Millisecond)
	b.recheckAt = 0
	if reply.left == 0 {
		b.recheckAt = at + min(reply.reset, recheckEvery)
	}
	// Requests that were waiting when Redis granted their permits need no lease.
	b.answer(min(request.need, reply.permits), func() (result, bool) { return b.spend(at), true })
	b.answer(len(b.waiting), func() (result, bool) { return b.decide(at) })
	if b.permits > 0 {
		b.refundSpareLater()
	}
}

func (b *bucket) nextRequest(at instant) takeRequest {
	b.calls++
	b.unused, b.permits = b.unused+b.permits, 0
	b.admitted.expire(at)
	b.unreported = min(b.unreported, b.admitted.total)
	request := takeRequest{call: b.calls, acked: b.acked, unused: b.unused, need: len(b.waiting), unreported: b.unreported}
	if request.unreported > 0 {
		request.unreportedTTL = b.admitted.groups[len(b.admitted.groups)-1].until - at
	}
	// Only a client that keeps coming gets permits ahead of need: twice what it last used.
	if request.need > 0 && at < b.ackedAt+2*b.quota.lease() {
		request.want = 2 * (b.granted - b.unused)
	}
	return request
}

// answer gives results to at most n waiting requests, in order of arrival.
func (b *bucket) answer(n int, next func() (result, bool)) {
	for range n {
		r, ok := next()
		if !ok {
			return
		}
		b.waiting[0] <- r
		b.waiting = b.waiting[1:]
	}
	if len(b.waiting) == 0 {
		b.waiting = nil
	}
}

// probeIfDue tries Redis again in the background, unless some bucket has done so within probeEvery.
func (b *bucket) probeIfDue(at instant) {
	due := b.store.nextProbe.Load()
	if b.calling || int64(at) < due {
		return
	}
	if b.store.nextProbe.CompareAndSwap(due, int64(at+probeEvery)) {
		b.startCalling()
	}
}

// probeLater has one of the buckets whose calls failed call again, so that an idle replica notices Redis's return.
func (b *bucket) probeLater() {
	scheduled := b.store.probeScheduled.Swap(true)
	if scheduled {
		return
	}
	time.AfterFunc(idleProbeEvery, func() {
		b.store.probeScheduled.Store(false)
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.store.degraded.Load() {
			b.startCalling()
		}
	})
}

// refundSpareLater returns spare permits to Redis, for the other replicas, if the client goes quiet.
func (b *bucket) refundSpareLater() {
	wait := 2 * b.quota.lease()
	if b.refundTimer != nil {
		b.refundTimer.Reset(wait)
		return
	}
	b.refundTimer = time.AfterFunc(wait, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.permits > 0 && !b.store.degraded.Load() {
			b.startCalling()
		}
	})
}
