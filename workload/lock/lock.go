package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
)

// Lock is a lock that was granted. It renews itself until it is released or lost.
type Lock struct {
	name  string
	claim *claim
	ctx   context.Context
	end   context.CancelCauseFunc
	// Most locks are released before their first renewal, so renewal starts its goroutine only then.
	renewal  clockwork.Timer
	renewing sync.WaitGroup
	release  func() error
}

func hold(ctx context.Context, name string, c *claim) *Lock {
	l := &Lock{name: name, claim: c}
	l.ctx, l.end = context.WithCancelCause(ctx)
	l.release = sync.OnceValue(l.free)
	c.metrics.held.Inc()
	l.renewing.Add(1)
	l.renewal = c.clock.AfterFunc(l.untilRenewal(), l.renew)
	return l
}

// Context ends when the lock is released or lost. After a loss, its context.Cause is ErrLost. If Redis stops
// answering, it ends before the lease does.
func (l *Lock) Context() context.Context { return l.ctx }

// Token is the fencing token: higher than that of every earlier holder of this name.
func (l *Lock) Token() int64 { return l.claim.token }

// Release frees the lock, unless somebody else holds it by now. It returns ErrLost if the lock had been
// lost, or Redis's error, in which case the lock frees itself when its lease ends. Further calls do nothing.
func (l *Lock) Release() error { return l.release() }

func (l *Lock) free() error {
	l.end(nil)
	if l.renewal.Stop() {
		l.stopRenewing()
	}
	l.renewing.Wait()
	// A process that was paused may get here before the timer that would have told it.
	lost := errors.Is(context.Cause(l.ctx), ErrLost) || l.claim.timeLeft() <= 0
	err := l.claim.release(context.WithoutCancel(l.ctx))
	if lost || errors.Is(err, ErrLost) {
		l.claim.metrics.lost.Inc()
		err = ErrLost
	}
	if err != nil {
		return fmt.Errorf("releasing lock %.80q: %w", l.name, err)
	}
	return nil
}

// untilRenewal is the time until a third of the lease has passed, or a short wait after a renewal that failed.
func (l *Lock) untilRenewal() time.Duration {
	lease, left := l.claim.lease, l.claim.timeLeft()
	return min(max(left-lease*2/3, lease/20), left)
}

// renew keeps extending the lease, and ends the lock's context if the lease is lost or runs out.
func (l *Lock) renew() {
	defer l.stopRenewing()
	expiry := l.claim.clock.AfterFunc(l.claim.timeLeft(), func() { l.end(ErrLost) })
	defer expiry.Stop()
	for {
		switch err := l.claim.extend(l.ctx); {
		case err == nil:
			expiry.Reset(l.claim.timeLeft())
		case errors.Is(err, ErrLost):
			l.end(ErrLost)
		}
		select {
		case <-l.claim.clock.After(l.untilRenewal()):
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *Lock) stopRenewing() {
	l.claim.metrics.held.Dec()
	l.renewing.Done()
}

// runLocked acquires a lock, calls work under it, and then releases it.
func runLocked(ctx context.Context, acquire func(context.Context, string) (*Lock, error), name string, work func(context.Context, int64) error) (err error) {
	l, err := acquire(ctx, name)
	if err != nil {
		return err
	}
	defer func() {
		// Work that was done under the lock has not failed just because the release did.
		if released := l.Release(); errors.Is(released, ErrLost) {
			err = errors.Join(err, released)
		}
	}()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.ctx, func() { cancel(context.Cause(l.ctx)) })()
	return work(ctx, l.Token())
}
