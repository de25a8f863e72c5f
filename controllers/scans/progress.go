package scans

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
)

// A scan's progress is written after firstProgress, and then ever less often, down to once in slowestProgress.
const (
	firstProgress   = 3 * time.Second
	slowestProgress = 30 * time.Second
)

// progressWriter keeps status.progress up to date while a scan runs.
type progressWriter struct {
	worker  *worker
	started metav1.Time
	latest  atomic.Pointer[progress.Progress]
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func startProgress(ctx context.Context, w *worker) *progressWriter {
	p := &progressWriter{worker: w, started: metav1.NewTime(w.runner.clock.Now())}
	ctx, p.cancel = context.WithCancel(ctx)
	p.running.Go(func() {
		for wait := firstProgress; ; wait = min(wait*3/2, slowestProgress) {
			sleep(ctx, w.runner.clock, wait, nil)
			if ctx.Err() != nil {
				return
			}
			p.write(ctx)
		}
	})
	return p
}

func (p *progressWriter) set(latest progress.Progress) { p.latest.Store(&latest) }

func (p *progressWriter) write(ctx context.Context) {
	latest := p.latest.Load()
	if latest == nil {
		return
	}
	p.worker.status.edit(func(guard *v1alpha1.CacheGuard) {
		guard.Status.Progress = &v1alpha1.Progress{StartTime: p.started, Step: string(latest.Phase), Done: latest.Done, Total: latest.Total}
	})
	if err := p.worker.status.save(ctx); err != nil {
		p.worker.log.Warn("Could not report a scan's progress", "error", err.Error())
	}
}

// stop clears status.progress. The write at the end of the scan stores that.
func (p *progressWriter) stop() {
	p.cancel()
	p.running.Wait()
	p.worker.status.edit(func(guard *v1alpha1.CacheGuard) { guard.Status.Progress = nil })
}
