// Package batch lets concurrent callers share one call.
package batch

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// The values of maxWait that are not a time limit.
const (
	// NoLimit has a batch wait for as long as the call before it runs.
	NoLimit time.Duration = 0
	// NoWait has a batch wait for no call and no timer, only for the goroutines that are ready to run. So it
	// grows with the load, and without load it delays nobody.
	NoWait time.Duration = -1
)

// Batcher runs a lone caller's items at once. Items that come during that call form the next batch, which runs
// when the call ends, when it is full, or when it has waited for maxWait.
type Batcher[In, Out any] struct {
	call    func(context.Context, []In) Out
	size    int
	maxWait time.Duration
	// running holds a token during the call that the next batch waits for.
	running chan struct{}

	mu sync.Mutex
	// open is the batch that takes new items, or nil.
	open *batch[In, Out]
}

type batch[In, Out any] struct {
	items []In
	// full is closed once the batch is full. A batch that does not wait has none.
	full chan struct{}
	done sync.WaitGroup
	out  Out
}

// New returns a Batcher for batches of up to size items. The items of one caller are never split.
func New[In, Out any](size int, maxWait time.Duration, call func(context.Context, []In) Out) *Batcher[In, Out] {
	return &Batcher[In, Out]{call: call, size: size, maxWait: maxWait, running: make(chan struct{}, 1)}
}

// Do returns the result of the items' batch, and the index of the first item in it; give one or more. The
// batch runs under the context of its first caller, so give one that no single caller can cancel.
func (b *Batcher[In, Out]) Do(ctx context.Context, items ...In) (Out, int) {
	joined, index := b.join(items)
	if index == 0 {
		b.run(ctx, joined)
	}
	joined.done.Wait()
	return joined.out, index
}

// Add is Do for a caller that needs no result, and never blocks. If the items start a batch, it returns a
// function that the caller must call to run that batch. Otherwise it returns nil.
func (b *Batcher[In, Out]) Add(items ...In) (run func(context.Context)) {
	if len(items) == 0 {
		return nil
	}
	joined, index := b.join(items)
	if index > 0 {
		return nil
	}
	return func(ctx context.Context) { b.run(ctx, joined) }
}

func (b *Batcher[In, Out]) join(items []In) (joined *batch[In, Out], index int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open != nil && len(b.open.items)+len(items) > b.size {
		b.markFull()
	}
	if b.open == nil {
		b.open = &batch[In, Out]{}
		b.open.done.Add(1)
		if b.maxWait != NoWait {
			b.open.full = make(chan struct{})
		}
	}
	joined, index = b.open, len(b.open.items)
	joined.items = append(joined.items, items...)
	if len(joined.items) >= b.size {
		b.markFull()
	}
	return joined, index
}

// markFull ends the open batch's wait. It is called with mu held.
func (b *Batcher[In, Out]) markFull() {
	if b.open.full != nil {
		close(b.open.full)
	}
	b.open = nil
}

func (b *Batcher[In, Out]) run(ctx context.Context, next *batch[In, Out]) {
	defer next.done.Done()
	if b.maxWait == NoWait {
		runtime.Gosched()
	} else {
		var timeout <-chan time.Time
		if b.maxWait != NoLimit {
			timeout = time.After(b.maxWait)
		}
		select {
		case b.running <- struct{}{}:
			defer func() { <-b.running }()
		case <-next.full: // Full batches that queued here would escape any limit that call puts on waiting.
		case <-timeout:
		}
	}
	b.mu.Lock()
	if b.open == next {
		b.open = nil
	}
	b.mu.Unlock()
	next.out = b.call(ctx, next.items)
}
