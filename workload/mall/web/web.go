// Package web is the mall's HTTP interface: the JSON API that openapi.yaml describes, and a storefront page.
package web

import (
	"embed"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"cacheguard.dev/cacheguard/workload/limit"
	"cacheguard.dev/cacheguard/workload/mall/catalog"
	"cacheguard.dev/cacheguard/workload/mall/orders"
	"cacheguard.dev/cacheguard/workload/mall/sales"
	"cacheguard.dev/cacheguard/workload/mall/session"
	"cacheguard.dev/cacheguard/workload/mall/store"
	"cacheguard.dev/cacheguard/workload/mall/traffic"
)

//go:embed openapi.yaml
var openAPI []byte

//go:embed storefront
var storefront embed.FS

// Options hold what the API serves.
type Options struct {
	Store    *store.Store
	Catalog  *catalog.Catalog
	Editor   *catalog.Editor
	Desk     *orders.Desk
	Sessions *session.Sessions
	Sales    *sales.Board
	Traffic  *traffic.Counter
	Limiter  *limit.Limiter
	// AdminToken opens the admin routes. Without one they are closed, unless Demo opens them to everybody.
	AdminToken string
	Demo       bool
	// Lab, if set, is given / and all below /lab/ and /api/scenarios/, with no rate limit.
	Lab        http.Handler
	Registerer prometheus.Registerer
	Logger     *slog.Logger
}

type api struct {
	Options
	durations *prometheus.HistogramVec
	// logFailure logs one failed request a second, so that an outage does not flood the log.
	logFailure rate.Sometimes
}

// handler returns the body of a route's answer, or an error.
type handler func(http.ResponseWriter, *http.Request) (any, error)

type route struct {
	pattern string
	status  int
	handle  handler
}

func (a *api) routes() []route {
	return []route{
		{"GET /api/products", http.StatusOK, a.listProducts},
		{"POST /api/products", http.StatusCreated, a.admin(a.createProduct)},
		{"GET /api/products/{id}", http.StatusOK, a.getProduct},
		{"PUT /api/products/{id}/price", http.StatusOK, a.admin(a.setPrice)},
		{"GET /api/products/{id}/stock", http.StatusOK, a.ofProduct(a.getStock)},
		{"PUT /api/products/{id}/stock", http.StatusOK, a.admin(a.setStock)},
		{"GET /api/products/{id}/views", http.StatusOK, a.ofProduct(a.getViews)},
		{"GET /api/products/{id}/rank", http.StatusOK, a.ofProduct(a.getRank)},

		{"POST /api/orders", http.StatusCreated, a.placeOrder},
		{"GET /api/orders", http.StatusOK, a.listOrders},
		{"GET /api/orders/{id}", http.StatusOK, a.ofOwnOrder(a.Store.Order)},
		{"POST /api/orders/{id}/pay", http.StatusOK, a.ofOwnOrder(a.Desk.Pay)},
		{"POST /api/orders/{id}/cancel", http.StatusOK, a.ofOwnOrder(a.Desk.Cancel)},

		{"POST /api/sessions", http.StatusOK, a.openSession},
		{"GET /api/session", http.StatusOK, a.inSession(nil)},
		{"DELETE /api/session", http.StatusNoContent, a.endSession},
		{"PUT /api/session/profile", http.StatusOK, a.inSession(a.setProfile)},
		{"PUT /api/session/cart/{id}", http.StatusOK, a.inSession(a.putInCart)},
		{"DELETE /api/session/cart/{id}", http.StatusOK, a.inSession(a.takeFromCart)},
		{"PUT /api/session/favourites/{id}", http.StatusOK, a.inSession(a.setFavourite)},
		{"DELETE /api/session/favourites/{id}", http.StatusOK, a.inSession(a.setFavourite)},
		{"POST /api/session/check-in", http.StatusOK, a.inSession(a.checkIn)},

		{"GET /api/sales/latest", http.StatusOK, a.latestSales},
		{"GET /api/sales/top", http.StatusOK, a.topSales},
		{"GET /api/visitors", http.StatusOK, a.visitors},
	}
}

// New returns the handler of the mall's public port.
func New(options Options) http.Handler {
	a := &api{Options: options, logFailure: rate.Sometimes{Interval: time.Second}}
	a.durations = promauto.With(options.Registerer).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "cacheguard_mall_request_duration_seconds",
		Help:    "Time taken by API requests that passed the rate limits, by route and status code.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
	}, []string{"route", "code"})
	mux, methods := http.NewServeMux(), map[string][]string{}
	limited := func(pattern string, h http.HandlerFunc) { mux.Handle(pattern, a.Limiter.Middleware(h)) }
	for _, r := range a.routes() {
		limited(r.pattern, a.serve(r))
		method, path, _ := strings.Cut(r.pattern, " ")
		methods[path] = append(methods[path], method)
	}
	for path, allowed := range methods {
		limited(path, refuseMethod(strings.Join(allowed, ", ")))
	}
	limited("/", func(w http.ResponseWriter, _ *http.Request) {
		WriteProblem(w, http.StatusNotFound, "there is no such route: /api/openapi.yaml lists them")
	})
	limited("GET /api/openapi.yaml", serveOpenAPI)
	limited("GET /shop/", ServeFiles(storefront, "storefront", "/shop", "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"))
	if a.Lab == nil {
		limited("GET /{$}", http.RedirectHandler("/shop/", http.StatusFound).ServeHTTP)
	} else {
		for _, pattern := range []string{"/{$}", "/lab/", "/api/scenarios/"} {
			mux.Handle(pattern, a.Lab)
		}
	}

	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		WriteProblem(w, http.StatusForbidden, "a page of another origin may not make changes here")
	}))
	return sameOrigin.Handler(mux)
}

func refuseMethod(allowed string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Allow", allowed)
		WriteProblem(w, http.StatusMethodNotAllowed, "this path takes "+allowed)
	}
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI) // Only a client that has gone makes this fail.
}

// ServeFiles serves a folder of embedded files below a path, under a Content-Security-Policy.
func ServeFiles(embedded embed.FS, folder, path, policy string) http.HandlerFunc {
	files, _ := fs.Sub(embedded, folder) // The name is valid.
	server := http.StripPrefix(path, http.FileServerFS(files))
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		server.ServeHTTP(w, r)
	}
}
