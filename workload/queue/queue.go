// Package queue provides two bounded work queues in Redis: Delay, a sorted set of jobs that wait for their
// time, and Stream, a Redis Stream that a consumer group works through.
//
// Both deliver at least once. A job whose handler fails, or whose process dies, is delivered again, up to a
// limit, and is then kept as a dead letter. For a job to take effect once, its handler must be safe to repeat.
// A queue is as durable as its Redis: keep what must not be lost in a database, and add it again from there.
package queue

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/keyname"
	"cacheguard.dev/cacheguard/workload/internal/option"
)

// ErrFull means that the queue holds Options.Capacity jobs. Nothing is dropped to make room.
var ErrFull = errors.New("the queue is full")

const (
	// MaxIDBytes is the longest that a job's ID may be.
	MaxIDBytes = 256
	// MaxBodyBytes is the longest that a job's Body may be.
	MaxBodyBytes = 64 << 10

	maxWorkers = 1000
)

// Job is one piece of work.
type Job struct {
	// ID names the job. Adding a job twice under one ID adds it once.
	ID string
	// Body is what was published with a Stream's job.
	Body []byte
	// Attempt counts this job's deliveries, from 1. It is ignored when a job is added.
	Attempt int
}

// Handler does a job. An error or a panic has the job delivered again. The context ends with the job's lease.
type Handler func(ctx context.Context, job Job) error

// Options configure a queue. The zero value is ready to use. Give every replica the same.
type Options struct {
	// Capacity is the most unfinished jobs that the queue holds. The default is 5000.
	Capacity int
	// Workers is how many jobs one Run handles at once, at most 1000. The default is 16.
	Workers int
	// Lease is how long a handler has before its job is given to another. The default is 30s.
	Lease time.Duration
	// RetryAfter is the wait after a job's first failure. It doubles with each, up to Lease. The default is 1s.
	RetryAfter time.Duration
	// MaxAttempts is how often a job is delivered before it becomes a dead letter. The default is 10.
	MaxAttempts int
	// Poll is how often an idle Run asks Redis for work. The default is 250ms.
	Poll time.Duration
	// Retention is how long the queue's keys outlive the time when its last job was due. The default is 7 days.
	Retention time.Duration
	// Registerer receives the metrics. Nil means none.
	Registerer prometheus.Registerer
	// Logger is told of failures and dead letters. The default is slog's.
	Logger *slog.Logger
}

// complete fills in the defaults and checks the result.
func (o Options) complete() (Options, error) {
	o.Capacity, o.Workers, o.MaxAttempts = cmp.Or(o.Capacity, 5000), cmp.Or(o.Workers, 16), cmp.Or(o.MaxAttempts, 10)
	o.Lease, o.RetryAfter = cmp.Or(o.Lease, 30*time.Second), cmp.Or(o.RetryAfter, time.Second)
	o.Poll, o.Retention = cmp.Or(o.Poll, 250*time.Millisecond), cmp.Or(o.Retention, 7*24*time.Hour)
	return o, cmp.Or(
		option.AtLeast("Capacity", o.Capacity, 1),
		option.Between("Workers", o.Workers, 1, maxWorkers),
		option.AtLeast("MaxAttempts", o.MaxAttempts, 1),
		option.AtLeast("Lease", o.Lease, time.Millisecond),
		option.AtLeast("RetryAfter", o.RetryAfter, time.Millisecond),
		option.AtLeast("Poll", o.Poll, time.Millisecond),
		option.AtLeast("Retention", o.Retention, time.Millisecond),
	)
}

//go:embed prelude.lua
var prelude string

//go:embed exchange.lua
var exchangeSource string

// core is what the two queues share.
type core struct {
	client  redis.UniversalClient
	options Options
	// key holds the jobs. The queue's other keys start with it, and so share its Cluster slot.
	key string
	// index is the second key: a Delay's counts of deliveries, or a Stream's recent IDs.
	index          string
	exchangeScript *redis.Script
	metrics        *metrics
	log            *slog.Logger
	added          chan struct{}
}

var queueName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,62}$`)

func newCore(client redis.UniversalClient, kind, name, index string, exchangeScript *redis.Script, o Options) (*core, error) {
	if !queueName.MatchString(name) {
		return nil, fmt.Errorf("queue: the name is %.80q: it must be 1 to 63 letters, digits, '_', '.', ':' and '-'", name)
	}
	o, err := o.complete()
	if err != nil {
		return nil, fmt.Errorf("queue: %w", err)
	}
	metrics, err := newMetrics(o.Registerer, kind, name)
	if err != nil {
		return nil, fmt.Errorf("queue: %w", err)
	}
	key := keyname.Queue(kind, name)
	return &core{
		client: client, options: o, key: key, index: key + ":" + index, exchangeScript: exchangeScript,
		metrics: metrics,
		log:     cmp.Or(o.Logger, slog.Default()).With("queue", key),
		added:   make(chan struct{}, 1),
	}, nil
}

func (c *core) deadKey() string { return c.key + ":dead" }

// Dead returns the newest 1000 jobs that ran out of attempts, oldest first. To try one again, add it again.
func (c *core) Dead(ctx context.Context) ([]Job, error) {
	letters, err := c.client.XRange(ctx, c.deadKey(), "-", "+").Result()
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.deadKey(), err)
	}
	jobs := make([]Job, len(letters))
	for i, letter := range letters {
		jobs[i] = parseJob(letter.Values["id"], letter.Values["body"], letter.Values["attempts"])
	}
	return jobs, nil
}

// add runs a script that answers how many jobs it added, or -1 if they did not fit.
func (c *core) add(ctx context.Context, script *redis.Script, jobs []Job, args ...any) error {
	for _, job := range jobs {
		if job.ID == "" || len(job.ID) > MaxIDBytes || len(job.Body) > MaxBodyBytes {
			return fmt.Errorf("adding to %s: the job's ID has %d bytes and its body %d: give 1 to %d, and at most %d",
				c.key, len(job.ID), len(job.Body), MaxIDBytes, MaxBodyBytes)
		}
	}
	args = append([]any{c.options.Capacity, c.options.Retention.Milliseconds()}, args...)
	added, err := script.Run(ctx, c.client, []string{c.key, c.index}, args...).Int()
	if added < 0 {
		c.metrics.refused.Add(float64(len(jobs)))
		err = ErrFull
	}
	if err != nil {
		return fmt.Errorf("adding to %s: %w", c.key, err)
	}
	c.metrics.added.Add(float64(added))
	return nil
}

// wake saves a Run in this process the wait for its next poll.
func (c *core) wake() {
	select {
	case c.added <- struct{}{}:
	default:
	}
}
