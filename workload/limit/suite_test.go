package limit_test

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/limit"
)

func TestLimit(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "limit")
}

// replica is one process's limiter in front of a handler that answers 200.
type replica struct {
	*limit.Limiter
	registry *prometheus.Registry
}

func newReplica(client redis.UniversalClient, rules ...limit.Rule) replica {
	return newReplicaWith(client, limit.Options{Rules: rules})
}

func newReplicaWith(client redis.UniversalClient, options limit.Options) replica {
	GinkgoHelper()
	registry := prometheus.NewRegistry()
	// A busy machine must not pass for an outage.
	options.Timeout = cmp.Or(options.Timeout, fixture.Patience)
	options.Registerer, options.Logger = registry, slog.New(slog.DiscardHandler)
	limiter, err := limit.New(client, options)
	Expect(err).NotTo(HaveOccurred())
	return replica{limiter, registry}
}

// get sends a request from a peer, with headers given as name and value.
func (r replica) get(path, peer string, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, "http://shop"+path, nil), httptest.NewRecorder()
	request.RemoteAddr = peer
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	r.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(response, request)
	return response
}

// admits makes n requests as one client under the rule "r", and returns how many were allowed.
func (r replica) admits(n int) (allowed int) {
	for range n {
		decision, err := r.Allow("r", "ann")
		if err != nil {
			Fail(err.Error())
		}
		if decision.Allowed {
			allowed++
		}
	}
	return allowed
}

func (r replica) metric(name string, labels ...string) float64 {
	return fixture.Metric(GinkgoTB(), r.registry, "cacheguard_limit_"+name, labels...)
}

func startRedis() *fixture.Redis { return fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}) }

func bothAlgorithms() []TableEntry {
	return []TableEntry{Entry("in a sliding window", limit.SlidingWindow), Entry("in a fixed window", limit.FixedWindow)}
}
