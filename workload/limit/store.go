package limit

import (
	"context"
	_ "embed"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

//go:embed take.lua
var takeSource string

var takeScript = redis.NewScript(takeSource)

// A Redis that is away is tried again this often: while requests come, and in any case. No request waits for a probe.
const probeEvery, idleProbeEvery = 250 * time.Millisecond, time.Second

// store runs take.lua. It is degraded from a failed call until Redis answers again.
type store struct {
	client    redis.UniversalClient
	metrics   *metrics
	log       *slog.Logger
	timeout   atomic.Int64
	degraded  atomic.Bool
	nextProbe atomic.Int64
	// probeScheduled says that a probe will be made even if no request comes.
	probeScheduled atomic.Bool
}

// takeRequest is one call to take.lua.
type takeRequest struct {
	// call numbers this call, and acked the last one whose reply arrived.
	call, acked int64
	// unused permits of the call numbered acked go back.
	unused int
	// need is the requests that are waiting; want, the permits to take if there are plenty.
	need, want int
	// unreported requests were admitted without Redis, and count for unreportedTTL.
	unreported    int
	unreportedTTL time.Duration
}

// takeReply is what take.lua returns.
type takeReply struct {
	permits, left    int
	reset, permitTTL time.Duration
}

func (s *store) take(key, caller string, q *quota, r takeRequest) (takeReply, error) {
	reply, err := bounded.Call(context.Background(), time.Duration(s.timeout.Load()), func(ctx context.Context) ([]int64, error) {
		return takeScript.Run(ctx, s.client, []string{key},
			caller, q.fixed, q.requests, q.per.Milliseconds(), q.lease().Milliseconds(), q.step().Milliseconds(),
			r.call, r.acked, r.unused, r.need, r.want, r.unreported, r.unreportedTTL.Milliseconds()).Int64Slice()
	})
	// Somebody else's value under one client's key says nothing about the other clients.
	degraded := err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE")
	wasDegraded := s.degraded.Swap(degraded)
	switch {
	case degraded && !wasDegraded:
		s.metrics.degraded.Inc()
		s.log.Warn("Rate limits hold per replica until Redis answers", "error", err)
	case wasDegraded && !degraded:
		s.metrics.degraded.Dec()
		s.log.Info("Rate limits are shared through Redis again")
	}
	if err != nil {
		s.metrics.failedCalls.Inc()
		return takeReply{}, err
	}
	s.metrics.okCalls.Inc()
	return takeReply{int(reply[0]), int(reply[1]), time.Duration(reply[2]) * time.Millisecond, time.Duration(reply[3]) * time.Millisecond}, nil
}
