package catalog

import "sync"

// batchSize is the most products in one statement or pipeline.
const batchSize = 100

// batcher lets callers who come together share one call of run. A lone caller runs at once. Those who
// come meanwhile form the next batch, which runs when that call ends or when it is full.
type batcher[In, Out any] struct {
	run  func([]In) Out
	turn chan struct{}

	mu      sync.Mutex
	forming *batch[In, Out]
}

type batch[In, Out any] struct {
	items []In
	full  chan struct{}
	once  sync.Once
	out   Out
}

func newBatcher[In, Out any](run func([]In) Out) *batcher[In, Out] {
	return &batcher[In, Out]{run: run, turn: make(chan struct{}, 1)}
}

// do returns the result of the item's batch, and the item's place in it.
func (b *batcher[In, Out]) do(item In) (Out, int) {
	joined, place := b.join(item)
	joined.once.Do(func() {
		select {
		case b.turn <- struct{}{}:
			defer func() { <-b.turn }()
		case <-joined.full: // Batches that queued here would escape the bounds on waiting for the database.
		}
		b.mu.Lock()
		if b.forming == joined {
			b.forming = nil
		}
		b.mu.Unlock()
		joined.out = b.run(joined.items)
	})
	return joined.out, place
}

func (b *batcher[In, Out]) join(item In) (*batch[In, Out], int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.forming == nil {
		b.forming = &batch[In, Out]{full: make(chan struct{})}
	}
	joined := b.forming
	if joined.items = append(joined.items, item); len(joined.items) == batchSize {
		b.forming = nil
		close(joined.full)
	}
	return joined, len(joined.items) - 1
}
