// Command peer serves the mall's product and order routes in one of the designs that the mall is compared with.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cacheguard.dev/cacheguard/hack/bench/mall/peers"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

var (
	design   = flag.String("design", "", "a design of package peers; none writes a constant")
	address  = flag.String("redis", "", "the address of Redis")
	database = flag.String("database", "", "the URL of a PostgreSQL database with the mall's tables")
	listen   = flag.String("listen", "", "the address to serve on")

	jsonType = []string{"application/json"}
)

func main() {
	defer runtime.KeepAlive(make([]byte, 32<<20)) // As the mall does, to collect garbage less often.
	flag.Parse()
	handler, err := newHandler()
	if err == nil {
		server := &http.Server{ // With the mall's timeouts.
			Addr: *listen, Handler: handler,
			ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		}
		err = server.ListenAndServe()
	}
	log.Print(err)
}

func newHandler() (http.Handler, error) {
	if *design == "" {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			answer(w, http.StatusOK, `{"id":1,"name":"item 1","priceCents":100}`, nil)
		}), nil
	}
	db, err := pgxpool.New(context.Background(), *database)
	if err != nil {
		return nil, err
	}
	s := &shop{db: db, prefix: *design + ":"}
	if s.Design, err = peers.New(*design, *address, s.load); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/products/{id}", s.product)
	mux.HandleFunc("POST /api/orders", s.order)
	return mux, nil
}

type shop struct {
	peers.Design
	db     *pgxpool.Pool
	prefix string
}

// Commands go without the request's context, which would cost each a watch on it.
var ctx = context.Background()

func (s *shop) product(w http.ResponseWriter, r *http.Request) {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	if count, err := s.Count(ctx, "limit:"+host); err != nil || count > math.MaxInt32 {
		answer(w, http.StatusTooManyRequests, "", err)
		return
	}
	document, err := s.Get(ctx, s.prefix+r.PathValue("id"))
	answer(w, http.StatusOK, document, err)
}

func (s *shop) load(ctx context.Context, key string) (string, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(key, s.prefix), 10, 64)
	if err != nil {
		return "", err
	}
	product := store.Product{ID: id}
	if err := s.db.QueryRow(ctx, "SELECT name, price_cents FROM products WHERE id = $1", id).Scan(&product.Name, &product.PriceCents); err != nil {
		return "", err
	}
	document, err := json.Marshal(product)
	return string(document), err
}

// placeOrder is a whole transaction in one statement, so the product's row is locked for no round trip.
// The stock that is left makes an id of its own, apart from the mall's.
const placeOrder = `WITH sold AS (UPDATE products SET stock = stock - $2 WHERE id = $1 AND stock >= $2 RETURNING price_cents, stock)
	INSERT INTO orders (id, product_id, qty, price_cents, stock_left, state, pay_by)
	SELECT -stock, $1, $2, price_cents, stock, 'paid', 0 FROM sold RETURNING id`

func (s *shop) order(w http.ResponseWriter, r *http.Request) {
	var order store.Order
	err := json.NewDecoder(r.Body).Decode(&order)
	if err == nil {
		err = s.db.QueryRow(ctx, placeOrder, order.ProductID, order.Qty).Scan(&order.ID)
	}
	answer(w, http.StatusCreated, `{"id":`+strconv.FormatInt(order.ID, 10)+`}`, err)
}

func answer(w http.ResponseWriter, status int, body string, err error) {
	if errors.Is(err, pgx.ErrNoRows) {
		status = http.StatusNotFound
	} else if err != nil {
		status, body = http.StatusInternalServerError, err.Error()
	}
	w.Header()["Content-Type"] = jsonType
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // Only a client that has gone makes this fail.
}
