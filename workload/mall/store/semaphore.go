package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// ErrBusy means that no connection came free in time, or that too many callers were waiting already.
var ErrBusy = errors.New("the database is busy")

// Callers past baseWaiters, plus waitersPerSlot for each connection, are refused without waiting.
const baseWaiters, waitersPerSlot = 128, 8

// semaphore admits a fixed number of callers at a time, and bounds how many wait and for how long.
// A nil one admits everybody.
type semaphore struct {
	slots   chan struct{}
	wait    time.Duration
	waiting atomic.Int64
}

func newSemaphore(size int, wait time.Duration) *semaphore {
	return &semaphore{slots: make(chan struct{}, size), wait: wait}
}

func (s *semaphore) do(ctx context.Context, work func() error) error {
	if s == nil {
		return work()
	}
	if err := s.acquire(ctx); err != nil {
		return err
	}
	defer func() { <-s.slots }()
	return work()
}

func (s *semaphore) acquire(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.slots <- struct{}{}:
		return nil
	default:
	}
	waiting := s.waiting.Add(1)
	defer s.waiting.Add(-1)
	if waiting > int64(baseWaiters+waitersPerSlot*cap(s.slots)) {
		return ErrBusy
	}
	select {
	case s.slots <- struct{}{}:
		return nil
	case <-time.After(s.wait):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}
