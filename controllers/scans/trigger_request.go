package scans

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// longestRequest is the longest value of the request annotation that the status echoes as it is.
const longestRequest = 256

// requestTrigger asks for a full scan when the request annotation has a new value, and echoes that value in
// status.lastHandledScanRequest once a scan that began after it has ended or failed.
type requestTrigger struct {
	status *statusStore
	// latest is the annotation's value. A goroutine keeps it up to date.
	latest atomic.Pointer[string]
	// atStart is the value when the running scan began, and handled is the last that was echoed.
	atStart, handled string
}

func newRequestTrigger(ctx context.Context, w *worker, guard *v1alpha1.CacheGuard) *requestTrigger {
	t := &requestTrigger{status: w.status, handled: guard.Status.LastHandledScanRequest}
	t.latest.Store(new(scanRequest(guard)))
	w.background.Go(func() { t.follow(ctx, w) })
	return t
}

// follow reads the annotation from the API server whenever the cache shows a change. The cache's own value could be
// older than the one that the worker started with.
func (t *requestTrigger) follow(ctx context.Context, w *worker) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.inbox.requestChanged:
		}
		guard, err := w.awaitGuard(ctx)
		if err != nil {
			return
		}
		t.latest.Store(new(scanRequest(guard)))
		w.inbox.wakeUp.send()
	}
}

func (t *requestTrigger) next() *job {
	if request := *t.latest.Load(); request == "" || request == t.handled {
		return nil
	}
	return &job{}
}

func (t *requestTrigger) scanStarting(*job) { t.atStart = *t.latest.Load() }

// scanEnded answers a request even if Redis is away, so that whoever waits for the answer learns of the failure.
func (t *requestTrigger) scanEnded(_ context.Context, o *outcome) {
	if t.atStart == "" || !o.job.isFull() || o.ending == interrupted || o.ending == postponed {
		return
	}
	t.handled = t.atStart
	t.status.edit(func(guard *v1alpha1.CacheGuard) { guard.Status.LastHandledScanRequest = t.handled })
}

// scanRequest returns the value of the request annotation as the status echoes it. One too long for that is hashed.
func scanRequest(guard *v1alpha1.CacheGuard) string {
	request := guard.Annotations[v1alpha1.ScanRequestedAtAnnotation]
	if len(request) > longestRequest {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(request)))
	}
	return request
}
