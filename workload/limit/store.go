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

// store is the count in Redis, and this replica's opinion of whether Redis answers.
type store struct {
	client    redis.UniversalClient
	metrics   *metrics
	log       *slog.Logger
	timeout   atomic.Int64
	away      atomic.Bool
	nextProbe atomic.Int64
	// probeTimed says that a probe will be made even if no request comes.
	probeTimed atomic.Bool
}

// order is one call to take.lua.
type order struct {
	// call numbers this call, and heard the last one whose reply arrived.
	call, heard int64
	// unused permits of the call numbered heard go back.
	unused int
	// need is the requests that are waiting; want, the permits to take if there are plenty.
	need, want int
	// owed requests were admitted without Redis, and count for owedFor.
	owed    int
	owedFor time.Duration
}

type grant struct {
	permits, left    int
	reset, countsFor time.Duration
}

func (s *store) take(key, caller string, q *quota, o order) (grant, error) {
	reply, err := bounded.Call(context.Background(), time.Duration(s.timeout.Load()), func(ctx context.Context) ([]int64, error) {
		return takeScript.Run(ctx, s.client, []string{key},
			caller, q.fixed, q.requests, q.per.Milliseconds(), q.lease().Milliseconds(), q.step().Milliseconds(),
			o.call, o.heard, o.unused, o.need, o.want, o.owed, o.owedFor.Milliseconds()).Int64Slice()
	})
	// Somebody else's value under one client's key says nothing about the other clients.
	if err == nil || redis.HasErrorPrefix(err, "WRONGTYPE") {
		s.found()
	} else {
		s.lost(err)
	}
	if err != nil {
		s.metrics.failedCalls.Inc()
		return grant{}, err
	}
	s.metrics.goodCalls.Inc()
	return grant{int(reply[0]), int(reply[1]), time.Duration(reply[2]) * time.Millisecond, time.Duration(reply[3]) * time.Millisecond}, nil
}

func (s *store) lost(err error) {
	if !s.away.Swap(true) {
		s.metrics.alone.Inc()
		s.log.Warn("Rate limits hold per replica until Redis answers", "error", err)
	}
}

func (s *store) found() {
	if s.away.Swap(false) {
		s.metrics.alone.Dec()
		s.log.Info("Rate limits are shared through Redis again")
	}
}

// claimProbe reports whether it is the caller's turn to try Redis again.
func (s *store) claimProbe(at instant) bool {
	next := s.nextProbe.Load()
	return int64(at) >= next && s.nextProbe.CompareAndSwap(next, int64(at+probeEvery))
}
