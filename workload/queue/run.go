package queue

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

// exchangeTimeout bounds a call to Redis, and so how long Run takes to return when Redis is silent.
const exchangeTimeout = 3 * time.Second

// delivery is a job under lease.
type delivery struct {
	Job
	// handle identifies this delivery to Redis: the end of a Delay's lease, or the id of a Stream's entry.
	handle string
	failed bool
}

// consumer is the state of one Run.
type consumer struct {
	*core
	// receiptKey remembers the reply to the last of the calls, so that a retry gets the same jobs.
	receiptKey string
	calls      int
	// finished holds the deliveries whose outcome Redis has yet to hear.
	finished []delivery
	failing  bool
}

// Run gives due jobs to handle until ctx ends, then waits for the handlers under way and reports their
// outcomes. It outlasts Redis outages. Call it in every replica that should share the work.
func (c *core) Run(ctx context.Context, handle Handler) {
	r := &consumer{core: c, receiptKey: c.key + ":receipt:" + rand.Text()}
	results, running := make(chan delivery, c.options.Workers), 0
	collect := func(d delivery) { r.finished, running = append(r.finished, d), running-1 }
	for ctx.Err() == nil {
		deadline := time.Now().Add(c.options.Lease)
		for _, d := range r.exchange(ctx, c.options.Workers-running) {
			running++
			go func() { results <- c.deliver(ctx, deadline, handle, d) }()
		}
		select {
		case d := <-results:
			collect(d)
		case <-c.added:
		case <-time.After(c.options.Poll):
		case <-ctx.Done():
		}
		for len(results) > 0 {
			collect(<-results)
		}
	}
	for running > 0 {
		collect(<-results)
	}
	if len(r.finished) > 0 {
		r.exchange(ctx, 0)
	}
}

func (c *core) deliver(ctx context.Context, deadline time.Time, handle Handler, d delivery) delivery {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := handle.callRecovering(ctx, d.Job); err != nil {
		d.failed = true
		c.metrics.failed.Inc()
		c.log.Warn("A job failed", "id", d.ID, "attempt", d.Attempt, "error", err)
	} else {
		c.metrics.done.Inc()
	}
	return d
}

// callRecovering turns a panic into an error, so that one bad job cannot crash every replica in turn.
func (h Handler) callRecovering(ctx context.Context, job Job) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return h(ctx, job)
}

// exchange reports the finished deliveries and claims up to want more, in one round trip.
func (r *consumer) exchange(ctx context.Context, want int) []delivery {
	o := r.options
	r.calls++
	args := []any{r.calls, want, o.Lease.Milliseconds(), o.MaxAttempts, o.Retention.Milliseconds()}
	for _, d := range r.finished {
		retryIn := int64(-1)
		if d.failed {
			retryIn = o.backoff(d.Attempt).Milliseconds()
		}
		args = append(args, d.ID, d.handle, d.Attempt, retryIn)
	}
	// Jobs claimed by a call that was abandoned would wait out their lease, so ctx does not cut it short.
	reply, err := bounded.Call(context.WithoutCancel(ctx), exchangeTimeout, func(ctx context.Context) ([]string, error) {
		return r.exchangeScript.Run(ctx, r.client, []string{r.key, r.index, r.deadKey(), r.receiptKey}, args...).StringSlice()
	})
	if err != nil {
		r.metrics.errors.Inc()
		if !r.failing {
			r.log.Warn("The queue waits for Redis", "error", err)
		}
		r.failing = true
		return nil
	}
	r.finished, r.failing = nil, false
	r.metrics.length.Set(float64(number(reply[0])))
	if dead := number(reply[1]); dead > 0 {
		r.metrics.dead.Add(float64(dead))
		r.log.Error("Jobs ran out of attempts", "jobs", dead, "deadLetters", r.deadKey())
	}
	var claimed []delivery
	for fields := range slices.Chunk(reply[2:], 4) {
		claimed = append(claimed, delivery{Job: parseJob(fields[0], fields[1], fields[2]), handle: fields[3]})
	}
	return claimed
}

func (o Options) backoff(attempt int) time.Duration {
	wait := o.RetryAfter
	for ; attempt > 1 && wait < o.Lease; attempt-- {
		wait *= 2
	}
	return min(wait, o.Lease)
}

func parseJob(id, body, attempt any) Job {
	job := Job{ID: fmt.Sprint(id), Attempt: number(fmt.Sprint(attempt))}
	if text, _ := body.(string); text != "" {
		job.Body = []byte(text)
	}
	return job
}

// number reads a count that one of the scripts wrote.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
