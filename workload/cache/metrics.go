package cache

import (
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

type metrics struct {
	collectors.Set
	reads, invalidations          *prometheus.CounterVec
	localReads                    *collectors.Hot
	discardedLoads, unleasedLoads prometheus.Counter
	redisErrors, undecodable      prometheus.Counter
	loads                         *prometheus.HistogramVec
}

func newMetrics(prefix string, localSize, backlog, tracking func() float64) *metrics {
	m := &metrics{Set: collectors.Set{Subsystem: "cache", Labels: prometheus.Labels{"prefix": prefix}}}
	m.reads = m.Counters("reads_total", "Reads, by the tier that answered.", "tier",
		string(TierLocal), string(TierRedis), string(TierFilter), string(TierDatabase))
	m.localReads = m.Hot(m.reads.WithLabelValues(string(TierLocal)))
	m.invalidations = m.Counters("invalidations_total", "Invalidations sent to Redis, retries and replays included.", "result", "ok", "error")
	m.loads = m.Histograms("load_duration_seconds", "Calls of the loaders.", "result")
	m.discardedLoads = m.Counter("discarded_loads_total", "Loads that were not cached, because their lease was revoked or had expired.")
	m.unleasedLoads = m.Counter("unleased_loads_total", "Ids that were loaded with no lease, because Redis was out of use.")
	m.redisErrors = m.Counter("redis_errors_total", "Reads and loads that did without Redis after a failed call.")
	m.undecodable = m.Counter("undecodable_values_total", "Values in Redis that were not of this cache's type, and were loaded again.")
	m.GaugeFunc("local_bytes", "The estimated size of the in-process tier.", localSize)
	m.GaugeFunc("pending_invalidations", "Invalidations that Redis has yet to take.", backlog)
	m.GaugeFunc("tracking", "1 while every master reports changes to this process.", tracking)
	return m
}
