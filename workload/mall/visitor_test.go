package mall_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

var (
	httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}, Timeout: fixture.Patience}
	openAPI    = sync.OnceValue(func() *openapi3.T { return must(openapi3.NewLoader().LoadFromFile("web/openapi.yaml")) })
	apiRoutes  = sync.OnceValue(func() routers.Router { return must(legacy.NewRouter(openAPI())) })
)

// visitor calls a mall with some headers. It checks every answer against the OpenAPI document.
type visitor struct {
	url    string
	header http.Header
}

type answer struct {
	Status int
	Header http.Header
	Body   string
}

func (v *visitor) with(name, value string) *visitor {
	header := http.Header{name: {value}}
	for name, values := range v.header {
		header[name] = append(header[name], values...)
	}
	return &visitor{url: v.url, header: header}
}

func (v *visitor) on(r *replica) *visitor { return &visitor{url: r.url, header: v.header} }

func (v *visitor) admin() *visitor { return v.with("Authorization", "Bearer "+adminToken) }

func (v *visitor) withSession() *visitor {
	GinkgoHelper()
	opened := v.call("POST", "", "/api/sessions")
	Expect(opened).To(hasStatus(200))
	cookie := must(http.ParseSetCookie(opened.Header.Get("Set-Cookie")))
	return v.with("Cookie", cookie.Name+"="+cookie.Value)
}

func (v *visitor) call(method, body, path string, args ...any) answer {
	GinkgoHelper()
	request := must(http.NewRequest(method, v.url+fmt.Sprintf(path, args...), strings.NewReader(body)))
	maps.Copy(request.Header, v.header)
	response := must(httpClient.Do(request)) //nolint:bodyclose // It is closed on the next line.
	defer response.Body.Close()
	text := must(io.ReadAll(response.Body))
	if route, parameters, err := apiRoutes().FindRoute(request); err == nil {
		asked := &openapi3filter.RequestValidationInput{
			Request: request, Route: route, PathParams: parameters,
			Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
		}
		Expect(openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
			RequestValidationInput: asked, Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(text)),
		})).To(Succeed())
		if response.StatusCode < 300 { // What the mall accepts, the document must allow.
			request.Body = io.NopCloser(strings.NewReader(body))
			request.Header.Set("Content-Type", "application/json")
			Expect(openapi3filter.ValidateRequest(ctx, asked)).To(Succeed())
		}
	}
	return answer{Status: response.StatusCode, Header: response.Header, Body: string(text)}
}

func (v *visitor) get(path string, args ...any) answer {
	GinkgoHelper()
	return v.call("GET", "", path, args...)
}

// body returns a function for Eventually that gets a path.
func (v *visitor) body(path string, args ...any) func() string {
	return func() string { return v.get(path, args...).Body }
}

// create adds a product that costs 100 cents, and returns its id.
func (v *visitor) create(stock int) int64 {
	GinkgoHelper()
	body := fmt.Sprintf(`{"name": "lamp", "priceCents": 100, "stock": %d}`, stock)
	return decode[store.Product](v.admin().call("POST", body, "/api/products"), 201).ID
}

func (v *visitor) price(id int64) int64 {
	GinkgoHelper()
	return decode[store.Product](v.get("/api/products/%d", id), 200).PriceCents
}

func (v *visitor) setPrice(id, cents int64) {
	GinkgoHelper()
	Expect(decode[store.Product](v.admin().call("PUT", "", "/api/products/%d/price?priceCents=%d", id, cents), 200).PriceCents).To(Equal(cents))
}

func (v *visitor) stock(id int64) int {
	GinkgoHelper()
	return decode[struct{ Stock int }](v.get("/api/products/%d/stock", id), 200).Stock
}

func (v *visitor) setStock(id int64, units int) {
	GinkgoHelper()
	Expect(v.admin().call("PUT", fmt.Sprintf(`{"stock": %d}`, units), "/api/products/%d/stock", id)).To(hasStatus(200))
}

func (v *visitor) order(id int64, qty int) answer {
	GinkgoHelper()
	return v.call("POST", fmt.Sprintf(`{"productId": %d, "qty": %d}`, id, qty), "/api/orders")
}

// buy is order, for one that must succeed.
func (v *visitor) buy(id int64, qty int) store.Order {
	GinkgoHelper()
	return decode[store.Order](v.order(id, qty), 201)
}

func decode[T any](a answer, status int) (value T) {
	GinkgoHelper()
	Expect(a).To(hasStatus(status))
	Expect(json.Unmarshal([]byte(a.Body), &value)).To(Succeed())
	return value
}

func hasStatus(status int) types.GomegaMatcher {
	return Satisfy(func(a answer) bool { return a.Status == status })
}

func isProblem(status int, detail string) types.GomegaMatcher {
	return And(hasStatus(status), HaveField("Body", ContainSubstring(detail)),
		HaveField("Header", HaveKeyWithValue("Content-Type", []string{"application/problem+json"})))
}

// tally counts answers by status.
func tally(answers []answer) map[int]int {
	counts := map[int]int{}
	for _, a := range answers {
		counts[a.Status]++
	}
	return counts
}

// orderIDs returns the distinct ids of the orders that were confirmed.
func orderIDs(answers []answer) map[int64]bool {
	ids := map[int64]bool{}
	for _, a := range answers {
		if a.Status == 201 {
			ids[decode[store.Order](a, 201).ID] = true
		}
	}
	return ids
}

// serve calls the handler itself, from any address and without checks, for specs that make many requests.
func (r *replica) serve(method, body, from, path string, args ...any) int {
	request, response := httptest.NewRequest(method, fmt.Sprintf(path, args...), strings.NewReader(body)), httptest.NewRecorder()
	request.RemoteAddr = from
	r.mall.ServeHTTP(response, request)
	return response.Code
}
