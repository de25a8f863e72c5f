// Package scans runs each guard's scans, apart from the reconciler. Every guard has a worker of its own, so a Redis
// that is slow or silent delays no other guard.
//
// A worker waits for a trigger, scans, and publishes the outcome to its sinks. The triggers are listed in trigger.go and
// the sinks in sink.go, and each has a file of its own.
package scans

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/metrics"
	"cacheguard.dev/cacheguard/controllers/secrets"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// concurrentAPICalls is how many workers may read or write their guards at once. Hundreds start together, and on a slow
// API server they would all time out together, and all try again.
const (
	concurrentAPICalls = 8
	apiTimeout         = 15 * time.Second
)

// Options holds what a Runner works with.
type Options struct {
	Status  status.Writer
	Metrics *metrics.Metrics
	// Memory is shared by all connections to Redis.
	Memory *redisconn.Memory
	// Lease is the one that this process must hold to change a key or a status. With no namespace, there is no election.
	Lease  client.ObjectKey
	Logger logr.Logger
	Clock  clock.WithTickerAndDelayedExecution
}

// Runner keeps one worker for each guard. It is a manager.Runnable, started on the leader alone.
type Runner struct {
	status    status.Writer
	metrics   *metrics.Metrics
	memory    *redisconn.Memory
	lease     leaderLease
	log       *slog.Logger
	clock     clock.WithTickerAndDelayedExecution
	pacers    keyspace.Pacers
	admission *admission
	apiCalls  chan struct{}
	started   chan struct{}
	running   sync.WaitGroup

	mu      sync.Mutex
	stopped bool
	workers map[client.ObjectKey]*handle
}

// assignment is what a worker is started with, but for the password. If any of it changes, the worker is replaced.
type assignment struct {
	uid        types.UID
	generation int64
	secrets    secrets.Redis
	secretsErr error
}

// handle is what the runner keeps of a worker.
type handle struct {
	assignment
	// request is the request annotation as Sync last saw it.
	request string
	inbox   *inbox
	stop    context.CancelCauseFunc
	done    chan struct{}
}

// NewRunner returns a runner that has no workers yet.
func NewRunner(options Options) *Runner {
	return &Runner{
		status: options.Status, metrics: options.Metrics, memory: options.Memory, clock: options.Clock,
		lease:     leaderLease{live: options.Status.Live, key: options.Lease},
		log:       slog.New(logr.ToSlogHandler(options.Logger)),
		admission: newAdmission(options.Clock, options.Memory.LongScans()),
		apiCalls:  make(chan struct{}, concurrentAPICalls),
		started:   make(chan struct{}),
		workers:   map[client.ObjectKey]*handle{},
	}
}

// Start lets workers run until ctx ends, then waits for them to record what they changed.
func (r *Runner) Start(ctx context.Context) error {
	err := r.lease.noteElected(ctx)
	if err == nil {
		close(r.started)
		<-ctx.Done()
	}
	r.mu.Lock()
	r.stopped = true
	for _, h := range r.workers {
		h.stop(errShutdown)
	}
	r.mu.Unlock()
	r.running.Wait()
	return err
}

// Sync makes the guard's worker follow its present spec, Secrets and scan request. It does not wait.
func (r *Runner) Sync(ctx context.Context, guard *v1alpha1.CacheGuard) {
	values, err := secrets.ForScans(ctx, r.status.Client, guard)
	wanted := assignment{uid: guard.UID, generation: guard.Generation, secrets: values.WithoutPassword(), secretsErr: err}
	key, request, password := client.ObjectKeyFromObject(guard), scanRequest(guard), string(values.Password.Data)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return
	}
	current := r.workers[key]
	if current != nil && reflect.DeepEqual(current.assignment, wanted) {
		current.update(request, password)
		return
	}
	w := newWorker(r, key, wanted)
	w.inbox.setPassword(password)
	recreated := current != nil && current.uid != wanted.uid
	r.replace(key, &handle{assignment: wanted, request: request, inbox: w.inbox}, errChanged, func(ctx context.Context) {
		if recreated {
			r.metrics.Forget(key)
		}
		w.run(ctx)
	})
}

// update tells a running worker of a new password or scan request.
func (h *handle) update(request, password string) {
	if password != h.inbox.password() {
		h.inbox.setPassword(password)
		h.inbox.wakeUp.send()
	}
	if request != h.request {
		h.request = request
		h.inbox.requestChanged.send()
	}
}

// Forget stops the worker of a deleted guard and removes its metrics. It does not wait.
func (r *Runner) Forget(key client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped || r.workers[key] == nil {
		return
	}
	cleanup := &handle{}
	r.replace(key, cleanup, status.ErrGone, func(context.Context) {
		r.metrics.Forget(key)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.workers[key] == cleanup {
			delete(r.workers, key)
		}
	})
}

// replace stops what runs for a guard, and runs work once that has ended, so that one guard never has two scans.
// The caller holds r.mu.
func (r *Runner) replace(key client.ObjectKey, next *handle, cause error, work func(context.Context)) {
	previous := r.workers[key]
	if previous != nil {
		previous.stop(cause)
	}
	ctx, stop := context.WithCancelCause(context.Background())
	next.stop, next.done = stop, make(chan struct{})
	r.workers[key] = next
	r.running.Go(func() {
		defer close(next.done)
		defer stop(nil)
		if previous != nil {
			<-previous.done
		}
		select {
		case <-r.started:
		case <-ctx.Done():
		}
		work(ctx)
	})
}

// callAPI runs a worker's requests to the API server once fewer than concurrentAPICalls are under way. Their timeout
// starts only then.
func (r *Runner) callAPI(ctx context.Context, requests func(context.Context) error) error {
	select {
	case r.apiCalls <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-r.apiCalls }()
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return requests(ctx)
}
