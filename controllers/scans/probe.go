package scans

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/peers"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/words"
)

// probePeriod is how often Redis is checked between scans.
const probePeriod = 30 * time.Second

// probe logs in to every master, and returns them. It sets RedisReachable and status.redis, but does not store them.
func (w *worker) probe(ctx context.Context) ([]keyspace.Server, error) {
	var masters []keyspace.Server
	err := w.secretsErr
	if err == nil {
		err = w.withRedis(ctx, func(ctx context.Context, settings redisconn.Settings) (err error) {
			masters, err = keyspace.Probe(ctx, settings)
			return err
		})
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	w.status.edit(func(guard *v1alpha1.CacheGuard) { recordProbe(guard, masters, err) })
	return masters, err
}

func recordProbe(guard *v1alpha1.CacheGuard, masters []keyspace.Server, err error) {
	peers.RecordServers(guard, masters)
	if err != nil {
		status.Fail(guard, v1alpha1.ConditionRedisReachable, connectionProblem(err))
		return
	}
	status.Set(guard, v1alpha1.ConditionRedisReachable, metav1.ConditionTrue, v1alpha1.ReasonConnected,
		words.Plural(int64(len(masters)), "server")+" answered at "+peers.URL(guard))
}

func connectionProblem(err error) *status.Problem {
	if problem, ok := errors.AsType[*status.Problem](err); ok {
		return problem
	}
	return status.Problemf(string(keyspace.CauseOf(err)), "%.1200v", err.Error())
}
