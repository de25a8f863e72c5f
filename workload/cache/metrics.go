package cache

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	reads, invalidations          *prometheus.CounterVec
	localReads                    *collectors.Hot
	discardedLoads, unleasedLoads prometheus.Counter
	redisErrors, undecodable      prometheus.Counter
	loads                         *prometheus.HistogramVec
}

func (c *Cache[K, V]) registerMetrics() (m *metrics, unregister func(), err error) {
	set := collectors.NewSet("cache", prometheus.Labels{"prefix": c.config.Prefix})
	set.GaugeFunc("local_bytes", "The estimated size of the in-process tier.", c.local.size)
	set.GaugeFunc("pending_invalidations", "Invalidations that Redis has yet to take.", c.journal.pendingCount)
	set.Flag("tracking", "1 while every master reports changes to this process.", c.watcher.tracking)
	reads := set.Counters("reads_total", "Reads, by the tier that answered.", "tier",
		string(TierLocal), string(TierRedis), string(TierFilter), string(TierDatabase))
	m, err = collectors.Register(c.config.Registerer, set, &metrics{
		reads:          reads,
		localReads:     set.Hot(reads.WithLabelValues(string(TierLocal))),
		invalidations:  set.Counters("invalidations_total", "Invalidations sent to Redis, retries and replays included.", "result", "ok", "error"),
		loads:          set.NewHistogramVec(prometheus.HistogramOpts{Name: "load_duration_seconds", Help: "Calls of the loaders.", Buckets: prometheus.DefBuckets}, []string{"result"}),
		discardedLoads: set.NewCounter(prometheus.CounterOpts{Name: "discarded_loads_total", Help: "Loads that were not cached, because their lease was revoked or had expired."}),
		unleasedLoads:  set.NewCounter(prometheus.CounterOpts{Name: "unleased_loads_total", Help: "Ids that were loaded with no lease, because Redis was out of use."}),
		redisErrors:    set.NewCounter(prometheus.CounterOpts{Name: "redis_errors_total", Help: "Reads and loads that did without Redis after a failed call."}),
		undecodable:    set.NewCounter(prometheus.CounterOpts{Name: "undecodable_values_total", Help: "Values in Redis that were not of this cache's type, and were loaded again."}),
	})
	return m, set.Unregister, err
}
