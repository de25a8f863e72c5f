// Package limit holds request limits across every replica of a service, counted in Redis on Redis's clock.
//
// All replicas together never admit more than a limit. Limits of up to 200 requests are exact. Higher ones
// take permits in batches, and a refused client is refused in process, so neither load nor a flood reaches
// Redis. While Redis is away, each replica holds the limits alone.
package limit

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
)

// maxBuckets bounds the memory that a flood of distinct clients can take. A client that is dropped keeps
// its count in Redis.
const maxBuckets = 50_000

// Limiter enforces rules. It is safe for concurrent use and needs no closing.
type Limiter struct {
	store    *store
	buckets  *otter.Cache[bucketKey, *bucket]
	updating sync.Mutex
	config   atomic.Pointer[config]
}

// Decision is the answer to one request.
type Decision struct {
	Allowed bool
	// Remaining is how many more requests the client may make now, as far as this replica knows.
	Remaining int
	// Reset is the time until more permits are free. After a refusal, it is how long to wait.
	Reset time.Duration
}

type config struct {
	rules   []*rule
	byName  map[string]*rule
	proxies []netip.Prefix
}

type rule struct {
	*quota
	paths            []string
	by               By
	header           string
	policy           []string
	allowed, refused prometheus.Counter
}

type bucketKey struct {
	quota  *quota
	client client
}

// New returns a limiter, or the reason why the options are invalid. It does not contact Redis.
func New(client redis.UniversalClient, options Options) (*Limiter, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	metrics, err := newMetrics(options.Registerer)
	if err != nil {
		return nil, fmt.Errorf("limit: %w", err)
	}
	l := &Limiter{
		store:   &store{client: client, metrics: metrics, log: cmp.Or(options.Logger, slog.Default())},
		buckets: otter.Must(&otter.Options[bucketKey, *bucket]{MaximumSize: maxBuckets}),
	}
	l.config.Store(&config{})
	return l, l.Update(options)
}

// Update replaces the rules, the trusted proxies and the timeout, or changes nothing and says why. Requests
// already counted under a rule's name stay counted.
func (l *Limiter) Update(options Options) error {
	if err := options.validate(); err != nil {
		return err
	}
	l.updating.Lock()
	defer l.updating.Unlock()
	previous, next := l.config.Load(), &config{byName: map[string]*rule{}, proxies: slices.Clone(options.TrustedProxies)}
	var global []*rule
	for _, given := range options.Rules {
		r := l.compile(given)
		next.byName[r.name] = r
		if old := previous.byName[r.name]; old != nil && *old.quota == *r.quota {
			r.quota = old.quota // Buckets are found by this pointer.
		}
		if r.by == ByGlobal {
			global = append(global, r)
		} else {
			next.rules = append(next.rules, r)
		}
	}
	// Shared limits come last, so that a client which is over its own limit takes nothing from the others.
	next.rules = append(next.rules, global...)
	l.store.timeout.Store(int64(cmp.Or(options.Timeout, time.Second)))
	l.config.Store(next)
	return nil
}

func (l *Limiter) compile(given Rule) *rule {
	r := &rule{
		quota:   &quota{name: given.Name, requests: given.Requests, per: given.Per, fixed: given.Algorithm == FixedWindow},
		by:      given.By,
		header:  http.CanonicalHeaderKey(given.Header),
		policy:  []string{fmt.Sprintf("%q;q=%d;w=%d", given.Name, given.Requests, seconds(given.Per))},
		allowed: l.store.metrics.requests.WithLabelValues(given.Name, "allowed"),
		refused: l.store.metrics.requests.WithLabelValues(given.Name, "refused"),
	}
	for _, p := range given.Paths {
		r.paths = append(r.paths, strings.TrimSuffix(path.Clean(p), "/"))
	}
	return r
}

// Allow counts one request by a client under the named rule, whatever the rule's paths. It is for work that
// does not come through Middleware. The only error is an unknown rule.
func (l *Limiter) Allow(ruleName, clientName string) (Decision, error) {
	r := l.config.Load().byName[ruleName]
	if r == nil {
		return Decision{}, fmt.Errorf("limit: no rule is named %q", ruleName)
	}
	who := globalClient
	if r.by != ByGlobal {
		who = clientByName(clientName)
	}
	decision := l.bucket(r, who).take().Decision
	if decision.Allowed {
		r.allowed.Inc()
	} else {
		r.refused.Inc()
	}
	return decision, nil
}

func (l *Limiter) bucket(r *rule, who client) *bucket {
	key := bucketKey{r.quota, who}
	if b, ok := l.buckets.GetIfPresent(key); ok {
		return b
	}
	b, _ := l.buckets.SetIfAbsent(key, newBucket(l.store, r.quota, who.String()))
	return b
}
