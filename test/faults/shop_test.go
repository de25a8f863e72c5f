package faults_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/test/faults/history"
	"cacheguard.dev/cacheguard/test/fixture"
)

const (
	adminToken = "token"
	// staples is how many products never sell out. They are the first, and their prices change all the time.
	staples = 8

	pulseEvery = 50 * time.Millisecond
	slowPulse  = 60 * time.Millisecond
)

// shop is three malls on one database. Its methods make one request each, and record it.
type shop struct {
	*recorder
	t        *testing.T
	malls    []*process
	urls     []string
	database string
	http     *http.Client
	// serial makes prices and idempotency keys unique.
	serial atomic.Int64
}

func startShop(t *testing.T, r *recorder, program string, redis *deployment, postgres *fixture.Postgres) *shop {
	s := &shop{recorder: r, t: t, database: postgres.NewDatabase()}
	s.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32}, Timeout: 20 * time.Second}
	guard, err := manifest.Load(guardFile)
	fixture.Check(t, err)
	rule := guard.Spec.RateLimits[0]
	r.Limit.Requests, r.Limit.Per = int(rule.Requests), rule.Per.Std()

	for i, user := range mallUsers {
		listen := fixture.Loopback(fixture.FreePort(t))
		p := newProcess(t, user)
		p.profiles = p.metrics
		p.command = []string{program, "--redis", redis.target.URL(), "--policy", guardFile, "--listen", listen, "--admin-listen", p.metrics, "--profile", "--pay-within", "3s"}
		p.env = []string{"MALL_DATABASE_URL=" + s.database, "MALL_ADMIN_TOKEN=" + adminToken, "REDIS_USERNAME=" + user, "REDISCLI_AUTH=" + password}
		s.malls, s.urls = append(s.malls, p), append(s.urls, "http://"+listen)
		s.open(i)
	}
	for range staples {
		fixture.Await(t, "a product", func() error { return answered(s.create(0, 1_000_000_000)) })
	}
	return s
}

func (s *shop) open(mall int) {
	p := s.malls[mall]
	p.start()
	p.Await("the mall to open", func() error { _, err := p.scrape(); return err })
}

// request is what to send. Only line, such as "GET /api/visitors", is required.
type request struct{ line, body, session, key string }

// answer holds the fields of all the answers that clients read.
type answer struct {
	ID, PriceCents int64
	session        string
}

func (s *shop) call(mall int, r request) (call history.Call, got answer) {
	call = history.Call{Mall: mall, Start: s.now()}
	defer func() { call.End = s.now() }()
	method, path, _ := strings.Cut(r.line, " ")
	// With a body that cannot be read twice, net/http never repeats a request unseen.
	sent, err := http.NewRequest(method, s.urls[mall]+path, io.NopCloser(strings.NewReader(cmp.Or(r.body, "{}"))))
	if err != nil {
		panic(err)
	}
	sent.ContentLength = int64(len(cmp.Or(r.body, "{}")))
	sent.Header.Set("Authorization", "Bearer "+adminToken)
	if r.session != "" {
		sent.Header.Set("Cookie", r.session)
	}
	if r.key != "" {
		sent.Header.Set("Idempotency-Key", r.key)
	}
	response, err := s.http.Do(sent)
	if err != nil {
		return call, got
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err == nil && json.Unmarshal(body, &got) == nil {
		call.Status = response.StatusCode
	}
	got.session, _, _ = strings.Cut(response.Header.Get("Set-Cookie"), ";")
	return call, got
}

func answered(call history.Call) error {
	if !call.Succeeded() {
		return fmt.Errorf("mall %d answered with status %d", call.Mall, call.Status)
	}
	return nil
}

func (s *shop) products() (products []history.Product) {
	s.record(func(h *history.History) { products = h.Products })
	return products
}

func (s *shop) create(mall int, stock int64) history.Call {
	price := s.serial.Add(1)
	call, got := s.call(mall, request{line: "POST /api/products", body: fmt.Sprintf(`{"name": "thing", "priceCents": %d, "stock": %d}`, price, stock)})
	if call.Succeeded() {
		note(s.recorder, &s.Products, history.Product{Call: call, ID: got.ID, Price: price, Stocked: stock})
	}
	return call
}

func (s *shop) read(mall int, product int64) history.Call {
	call, got := s.call(mall, request{line: fmt.Sprint("GET /api/products/", product)})
	note(s.recorder, &s.Reads, history.Price{Call: call, Product: product, Cents: got.PriceCents})
	return call
}

func (s *shop) reprice(mall int, product int64) history.Call {
	price := s.serial.Add(1)
	call, _ := s.call(mall, request{line: fmt.Sprintf("PUT /api/products/%d/price?priceCents=%d", product, price)})
	note(s.recorder, &s.Changes, history.Price{Call: call, Product: product, Cents: price})
	return call
}

func (s *shop) wish(product, qty int64) history.Purchase {
	return history.Purchase{Key: fmt.Sprint("wish-", s.serial.Add(1)), Product: product, Qty: qty}
}

func (s *shop) buy(mall int, session string, wish history.Purchase) history.Purchase {
	call, got := s.call(mall, request{
		line: "POST /api/orders", body: fmt.Sprintf(`{"productId": %d, "qty": %d}`, wish.Product, wish.Qty), session: session, key: wish.Key,
	})
	wish.Call, wish.Order = call, got.ID
	note(s.recorder, &s.Purchases, wish)
	return wish
}

func (s *shop) conclude(mall int, session string, order int64, state history.State) {
	verb := map[history.State]string{history.Paid: "pay", history.Cancelled: "cancel"}[state]
	call, _ := s.call(mall, request{line: fmt.Sprintf("POST /api/orders/%d/%s", order, verb), session: session})
	note(s.recorder, &s.Conclusions, history.Conclusion{Call: call, Order: order, State: state})
}

// pulses find stalls. They ask each mall for something that needs the database, and not Redis.
func (s *shop) pulses() (steps []func()) {
	for mall := range s.malls {
		last := s.now()
		steps = append(steps, func() {
			time.Sleep(pulseEvery)
			s.call(mall, request{line: "GET /api/products?limit=1"})
			beat := s.since(last)
			if last = beat.End; beat.End-beat.Start > pulseEvery+slowPulse {
				note(s.recorder, &s.Stalls, beat)
			}
		})
	}
	return steps
}

// ledger reads the database itself, at one instant.
func (s *shop) ledger() history.Ledger {
	conn, err := pgx.Connect(ctx, s.database)
	fixture.Check(s.t, err)
	defer conn.Close(ctx)
	tx, err := conn.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	fixture.Check(s.t, err)
	ledger := history.Ledger{Left: map[int64]int64{}, Views: map[int64]int64{}}
	rows, _ := tx.Query(ctx, "SELECT id, product_id, qty, state FROM orders") // pgx repeats a query's error when its rows are read.
	ledger.Orders, err = pgx.CollectRows(rows, pgx.RowToStructByPos[history.Order])
	fixture.Check(s.t, err)
	var id, left, views int64
	rows, _ = tx.Query(ctx, "SELECT id, stock, COALESCE(total, 0) FROM products LEFT JOIN views ON product_id = id")
	_, err = pgx.ForEachRow(rows, []any{&id, &left, &views}, func() error {
		ledger.Left[id], ledger.Views[id] = left, views
		return nil
	})
	fixture.Check(s.t, err)
	return ledger
}
