package limit

import (
	"math"
	"time"
)

const (
	maxRequests = math.MaxInt32
	// Limits up to this many requests are exact: each permit is taken from Redis when it is needed, and
	// remembered to the millisecond.
	exactUpTo = 200
)

// quota is the part of a rule that decides how permits are counted.
type quota struct {
	name     string
	requests int
	per      time.Duration
	fixed    bool
}

// lease is how long a replica may keep permits that it took ahead of need.
func (q *quota) lease() time.Duration {
	if q.requests <= exactUpTo {
		return 0
	}
	return min(max(q.per/50, 10*time.Millisecond), time.Second).Truncate(time.Millisecond)
}

// step is the precision with which Redis remembers when permits were taken. It bounds the size of a key.
func (q *quota) step() time.Duration {
	if q.requests <= exactUpTo {
		return time.Millisecond
	}
	return q.per / 100
}

// instant is a reading of this process's monotonic clock. It is only ever compared with another: the
// replicas' clocks need not agree with each other, or with Redis's.
type instant = time.Duration

var origin = time.Now()

func now() instant { return time.Since(origin) }

// localWindow holds the requests that this replica admitted and that still count, oldest first. It is what
// holds the limit while Redis is away.
type localWindow struct {
	total  int
	groups []group
}

type group struct {
	until instant
	count int
}

// localWindowSteps bounds the number of groups. Times are rounded up, so it errs towards refusing.
const localWindowSteps = 20

func (t *localWindow) expire(at instant) {
	for len(t.groups) > 0 && t.groups[0].until <= at {
		t.total -= t.groups[0].count
		t.groups = t.groups[1:]
	}
}

// add counts a request. windowEnd is when Redis said that a fixed window ends, if it did.
func (t *localWindow) add(q *quota, at, windowEnd instant) {
	t.expire(at)
	t.total++
	if last := len(t.groups) - 1; last >= 0 && (q.fixed || t.groups[last].until >= at+q.per) {
		t.groups[last].count++
		return
	}
	until := at + q.per
	if !q.fixed {
		until += q.per / localWindowSteps
	} else if windowEnd > at {
		until = windowEnd
	}
	t.groups = append(t.groups, group{until, 1})
}

func (t *localWindow) removeNewest() {
	if last := len(t.groups) - 1; last >= 0 && t.groups[last].count > 0 {
		t.groups[last].count--
		t.total--
	}
}
