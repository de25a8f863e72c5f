package limit_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/limit"
)

func Example() {
	addr, stop := fixture.ExampleRedis()
	defer stop()
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()

	limiter, err := limit.New(client, limit.Options{
		Rules: []limit.Rule{{Name: "ip", Paths: []string{"/api"}, Requests: 2, Per: time.Minute}},
	})
	if err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	handler := limiter.Middleware(mux)

	for range 3 {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/api/products", nil))
		fmt.Println(response.Code, response.Header().Get("RateLimit-Policy"))
	}
	// Output:
	// 200 "ip";q=2;w=60
	// 200 "ip";q=2;w=60
	// 429 "ip";q=2;w=60
}

func ExampleLimiter_Allow() {
	addr, stop := fixture.ExampleRedis()
	defer stop()
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()

	limiter, err := limit.New(client, limit.Options{Rules: []limit.Rule{{Name: "reset-mail", Requests: 1, Per: time.Hour}}})
	if err != nil {
		panic(err)
	}
	for _, user := range []string{"ann", "ann", "bob"} {
		decision, err := limiter.Allow("reset-mail", user)
		fmt.Println(user, decision.Allowed, err)
	}
	// Output:
	// ann true <nil>
	// ann false <nil>
	// bob true <nil>
}
