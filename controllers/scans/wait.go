package scans

import (
	"context"
	"time"

	"k8s.io/utils/clock"
)

const (
	longestBackoff = time.Minute
	// longestOutageBackoff leaves time for a scan within 30 s of the return of Redis or the API server.
	longestOutageBackoff = 10 * time.Second
)

// backoff returns the wait after so many failures in a row: 1s, 2s, 4s and so on, up to a minute.
func backoff(failures int) time.Duration {
	return min(time.Second<<min(failures-1, 6), longestBackoff)
}

// outageBackoff is backoff while Redis or the API server is away.
func outageBackoff(failures int) time.Duration { return min(backoff(failures), longestOutageBackoff) }

// sleep returns after d, or sooner if ctx ends or wakeUp, which may be nil, is sent.
func sleep(ctx context.Context, clock clock.Clock, d time.Duration, wakeUp signal) {
	if d <= 0 {
		return
	}
	timer := clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C():
	case <-wakeUp:
	case <-ctx.Done():
	}
}
