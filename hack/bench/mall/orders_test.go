package mall_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"cacheguard.dev/cacheguard/hack/bench/mall/peers"
	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/test/fixture"
)

func ordersOf(productID int) load {
	return load{method: http.MethodPost, path: "/api/orders", body: fmt.Sprintf(`{"productId":%d,"qty":1}`, productID), status: http.StatusCreated}
}

// buying returns a contender that orders a product, and checks that the database has each confirmed order.
func (s *site) buying(l load, productID int, url string) func() measure.Sample {
	buy, confirmed := l.against(s.b, url, 2), 0.0
	return func() measure.Sample {
		sample := buy()
		confirmed += sample["requests"]
		var orders, sold float64
		const query = "SELECT (SELECT COUNT(*) FROM orders WHERE product_id = $1), $2 - stock FROM products WHERE id = $1"
		fixture.Check(s.b, s.db.QueryRow(query, productID, fullStock).Scan(&orders, &sold))
		if orders < confirmed || orders != sold {
			s.b.Fatalf("%.0f orders were confirmed, %.0f are stored and %.0f units are gone", confirmed, orders, sold)
		}
		return sample
	}
}

func BenchmarkMallOrders(b *testing.B) {
	table := measure.NewTable(b, "Orders of one product over HTTP, by 64 buyers")
	b.Run("postgres", func(b *testing.B) {
		s := onPostgres(b, 100)
		keyed := ordersOf(3)
		keyed.header, keyed.count = "Idempotency-Key: {n}", 1
		m := measure.Medians(s.buying(ordersOf(1), 1, s.url), s.buying(ordersOf(2), 2, s.startPeers(peers.Textbook)[0]), s.buying(keyed, 3, s.url))
		table.Ratio("Durable orders, PostgreSQL", "/s", m[0]["rate"], "one transaction each", m[1]["rate"], measure.AtLeast(3))
		table.Figure("The same, each with an `Idempotency-Key`", "/s", m[2]["rate"], measure.Target{})

		refused := ordersOf(4)
		refused.status = http.StatusConflict
		// All but the queries that run on timers.
		const queries = `mall_database_queries_total`
		asked := func() float64 {
			return s.metric(queries+`{query="stock"`, queries+`{query="place"`, queries+`{query="product"`, queries+`{query="order_ids"`, queries+`{query="idempotency_key"`)
		}
		soldOut := measure.Medians(func() measure.Sample {
			s.call(http.MethodPut, "/api/products/4/stock", `{"stock":0}`)
			s.call(http.MethodGet, "/api/products/4", "")
			before := asked()
			sample := refused.send(b, s.url, 1)
			sample["queries"] = asked() - before
			return sample
		})[0]
		table.Figure("Refusals once sold out", "/s", soldOut["rate"], measure.Target{})
		table.Figure("Database queries for a second of them", "", soldOut["queries"], measure.AtMost(0))
	})
	b.Run("sqlite", func(b *testing.B) {
		s := onSQLite(b, 100)
		table.Figure("Durable orders, SQLite", "/s", measure.Medians(s.buying(ordersOf(1), 1, s.url))[0]["rate"], measure.Target{})
	})
}

func BenchmarkMallRoutes(b *testing.B) {
	table, s := measure.NewTable(b, "Other routes over HTTP, on PostgreSQL with 100,000 products"), onPostgres(b, catalogue)
	s.call(http.MethodPost, "/api/orders", ordersOf(1).body)
	cookie, _, _ := strings.Cut(s.call(http.MethodPost, "/api/sessions", "").Get("Set-Cookie"), ";")
	session, admin := "Cookie: "+cookie, "Authorization: Bearer "+adminToken
	loads := []load{
		{method: http.MethodGet, path: "/api/products?after={n}", zipf: catalogue},
		{method: http.MethodGet, path: "/api/products?ids=1,2,3,4,5,6,7,8,9,10"},
		{method: http.MethodGet, path: "/api/products/1/stock"},
		{method: http.MethodGet, path: "/api/products/1/rank"},
		{method: http.MethodGet, path: "/api/sales/top"},
		{method: http.MethodGet, path: "/api/visitors"},
		{method: http.MethodPut, path: "/api/session/cart/1", body: `{"qty":2}`, header: session},
		{method: http.MethodPut, path: "/api/products/{n}/price?priceCents=100", count: 100, upTo: catalogue, header: admin},
		{method: http.MethodPost, path: "/api/products", body: `{"name":"new","priceCents":1,"stock":1}`, header: admin},
	}
	var contenders []func() measure.Sample
	for _, l := range loads {
		contenders = append(contenders, l.against(b, s.url, 1))
	}
	for i, m := range measure.Medians(contenders...) {
		table.Figure("`"+loads[i].method+" "+loads[i].path+"`", "/s", m["rate"], measure.Target{})
	}
}
