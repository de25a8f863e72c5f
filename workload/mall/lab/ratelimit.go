package lab

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"cacheguard.dev/cacheguard/workload/limit"
)

const (
	allowedPerMinute = 60
	floodRequests    = 70
	floodGap         = 3 * time.Millisecond
	// floodIP is from the range that is reserved for documentation.
	floodIP = "192.0.2.1"
)

type floodRequest struct {
	At         float64 `json:"at"`
	Status     int     `json:"status"`
	RetryAfter int     `json:"retryAfter,omitempty"`
}

type rateLimitResult struct {
	Limit    int            `json:"limit"`
	Passed   int            `json:"passed"`
	Refused  int            `json:"refused"`
	Requests []floodRequest `json:"requests"`
}

// rateLimit has one client send requests to two replicas in turn. The rule is named for the run, so it spends
// nothing of the visitor's own limit.
func (r *run) rateLimit(ctx context.Context) (any, error) {
	rule := limit.Rule{Name: "lab-" + r.id, Requests: allowedPerMinute, Per: time.Minute, Algorithm: limit.FixedWindow}
	var handlers [replicas]http.Handler
	for i := range handlers {
		handlers[i] = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
		if r.naive {
			handlers[i] = countInProcess(handlers[i])
			continue
		}
		limiter, err := limit.New(r.Redis, limit.Options{Rules: []limit.Rule{rule}, Timeout: runTimeout, Logger: r.Logger})
		if err != nil {
			return nil, err
		}
		handlers[i] = limiter.Middleware(handlers[i])
	}
	result := rateLimitResult{Limit: allowedPerMinute}
	for i := 0; i < floodRequests && ctx.Err() == nil; i++ {
		request, response := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), httptest.NewRecorder()
		request.RemoteAddr = floodIP + ":1"
		at := r.elapsed()
		handlers[i%replicas].ServeHTTP(response, request)
		retryAfter, _ := strconv.Atoi(response.Header().Get("Retry-After")) // Only a refusal has one.
		result.Requests = append(result.Requests, floodRequest{at, response.Code, retryAfter})
		if response.Code == http.StatusOK {
			result.Passed++
		} else {
			result.Refused++
		}
		time.Sleep(floodGap)
	}
	r.suggest("HGET rate:%s:%s used", rule.Name, floodIP)
	r.suggest("TTL rate:%s:%s", rule.Name, floodIP)
	return result, ctx.Err()
}

// countInProcess is a limit that each replica keeps to itself.
func countInProcess(next http.Handler) http.Handler {
	seen := 0
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		seen++
		if seen > allowedPerMinute {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, request)
	})
}
