package limit_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/limit"
)

func BenchmarkMiddleware(b *testing.B) {
	limiter, err := limit.New(fixture.StartRedis(b, fixture.RedisConfig{}).Client,
		limit.Options{Rules: []limit.Rule{{Name: "ip", Paths: []string{"/api/products"}, Requests: 1 << 30, Per: time.Minute}}})
	fixture.Check(b, err)
	handler := limiter.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		request, response := httptest.NewRequest(http.MethodGet, "/api/products/1001", nil), httptest.NewRecorder()
		for pb.Next() {
			handler.ServeHTTP(response, request)
		}
	})
}
