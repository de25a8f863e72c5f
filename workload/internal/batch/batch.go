// Package batch lets callers who come together share one call.
package batch

import (
	"context"
	"sync"
	"time"
)

// Batcher runs a lone caller's items at once. Those that come meanwhile form the next batch, which runs when
// that call ends, when it is full, or when its patience is over.
type Batcher[In, Out any] struct {
	run      func(context.Context, []In) Out
	size     int
	patience time.Duration
	turn     chan struct{}

	mu      sync.Mutex
	forming *batch[In, Out]
}

type batch[In, Out any] struct {
	items      []In
	full, done chan struct{}
	out        Out
}

// New returns a Batcher for batches of up to size items. A patience of 0 is never over.
func New[In, Out any](size int, patience time.Duration, run func(context.Context, []In) Out) *Batcher[In, Out] {
	return &Batcher[In, Out]{run: run, size: size, patience: patience, turn: make(chan struct{}, 1)}
}

// Do returns the result of the items' batch, and the place of the first item in it; give one or more. The
// batch runs under the context of its first caller, so give one that no single caller can cancel.
func (b *Batcher[In, Out]) Do(ctx context.Context, items ...In) (Out, int) {
	joined, place := b.join(items)
	if place == 0 {
		b.lead(ctx, joined)
	}
	<-joined.done
	return joined.out, place
}

func (b *Batcher[In, Out]) lead(ctx context.Context, led *batch[In, Out]) {
	defer close(led.done)
	var impatient <-chan time.Time
	if b.patience > 0 {
		impatient = time.After(b.patience)
	}
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-led.full: // Batches that queued here would escape the bounds on waiting that run may have.
	case <-impatient:
	}
	b.mu.Lock()
	if b.forming == led {
		b.forming = nil
	}
	b.mu.Unlock()
	led.out = b.run(ctx, led.items)
}

func (b *Batcher[In, Out]) join(items []In) (*batch[In, Out], int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.forming != nil && len(b.forming.items)+len(items) > b.size {
		b.seal()
	}
	if b.forming == nil {
		b.forming = &batch[In, Out]{full: make(chan struct{}), done: make(chan struct{})}
	}
	joined, place := b.forming, len(b.forming.items)
	if joined.items = append(joined.items, items...); len(joined.items) >= b.size {
		b.seal()
	}
	return joined, place
}

// seal sends the forming batch off as full. It is called with mu held.
func (b *Batcher[In, Out]) seal() {
	close(b.forming.full)
	b.forming = nil
}
