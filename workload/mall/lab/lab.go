// Package lab is the demo's browser page, and the scenarios behind it. Each scenario provokes one failure on the
// real Redis and database, either the naive way or through the workload's packages, and returns what it measured.
//
// The naive code in this package is wrong on purpose. Scenarios read the catalogue but never change it, and
// every key that they write expires.
package lab

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/mall/catalog"
	"cacheguard.dev/cacheguard/workload/mall/store"
	"cacheguard.dev/cacheguard/workload/mall/web"
	"cacheguard.dev/cacheguard/workload/policy"
)

const (
	// maxRuns and maxWait bound the load that the lab, which has no rate limit, can put on Redis and the database.
	maxRuns, maxWait = 4, 5 * time.Second
	runTimeout       = 20 * time.Second
)

//go:embed page
var page embed.FS

// Options hold the parts of the mall that the lab works on.
type Options struct {
	Redis   redis.UniversalClient
	Store   *store.Store
	Catalog *catalog.Catalog
	// Policy returns the policy in force.
	Policy func() *policy.Policy
	Logger *slog.Logger
}

type lab struct {
	Options
	runs chan struct{}
}

var scenarios = map[string]func(*run, context.Context) (any, error){
	"penetration": (*run).penetration,
	"stampede":    (*run).stampede,
	"avalanche":   (*run).avalanche,
	"stock/race":  (*run).stockRace,
	"rate-limit":  (*run).rateLimit,
	"big-key":     (*run).bigKey,
	"hot":         (*run).hotKey,
}

// New returns the handler of / and of all below /lab/ and /api/scenarios/.
func New(options Options) http.Handler {
	l, mux := &lab{Options: options, runs: make(chan struct{}, maxRuns)}, http.NewServeMux()
	for name, scenario := range scenarios {
		mux.Handle("POST /api/scenarios/"+name, l.serve(func(request *http.Request) (any, error) { return l.start(request, scenario) }))
	}
	mux.Handle("GET /api/scenarios/big-key", l.serve(l.bigKeyState))
	mux.Handle("GET /api/scenarios/products", l.serve(l.productStates))
	mux.Handle("GET /api/scenarios/products/{id}", l.serve(l.readProduct))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		web.WriteProblem(w, http.StatusNotFound, "the lab has no such method and path: /api/openapi.yaml lists them")
	})
	const ownFilesOnly = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	mux.Handle("GET /{$}", web.ServeFiles(page, "page", "", ownFilesOnly))
	mux.Handle("GET /lab/", web.ServeFiles(page, "page", "/lab", ownFilesOnly))
	return mux
}

func (l *lab) serve(handle func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), runTimeout)
		defer cancel()
		body, err := handle(request.WithContext(ctx))
		if err == nil {
			web.WriteBody(w, http.StatusOK, body)
			return
		}
		status, detail, known := web.Explain(err)
		if reply, ok := errors.AsType[redis.Error](err); ok {
			status, detail = http.StatusBadGateway, "Redis refused a command: "+reply.Error()
		} else if !known && request.Context().Err() == nil {
			l.Logger.Warn("A request to the lab failed", "route", request.Pattern, "error", err)
		}
		web.WriteProblem(w, status, detail)
	}
}

// outcome is the answer to a request for a scenario.
type outcome struct {
	Naive  bool    `json:"naive"`
	Millis float64 `json:"millis"`
	Result any     `json:"result"`
	// Check holds redis-cli commands that show what the run left behind.
	Check []string `json:"check"`
}

func (l *lab) start(request *http.Request, scenario func(*run, context.Context) (any, error)) (any, error) {
	r := &run{Options: l.Options, id: strings.ToLower(rand.Text()[:8]), metrics: prometheus.NewRegistry()}
	switch request.URL.RawQuery {
	case "naive=true":
		r.naive = true
	case "naive=false", "":
	default:
		return nil, web.Refuse(http.StatusBadRequest, "the only parameter is naive, which is true or false")
	}
	select {
	case l.runs <- struct{}{}:
		defer func() { <-l.runs }()
	case <-time.After(maxWait):
		return nil, web.Refuse(http.StatusServiceUnavailable, "too many scenarios are running: try again")
	}
	// The packages do without Redis when it is away, which would pass for a result. So ask before and after.
	if err := l.Redis.Ping(request.Context()).Err(); err != nil {
		return nil, err
	}
	defer r.close()
	r.began = time.Now()
	result, err := scenario(r, request.Context())
	if err == nil {
		err = r.checkCaches()
	}
	if err != nil {
		return nil, err
	}
	return outcome{Naive: r.naive, Millis: r.elapsed(), Result: result, Check: r.check}, l.Redis.Ping(request.Context()).Err()
}
