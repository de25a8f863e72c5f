package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/faults/history"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/mall/lab"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// raceForStock runs the lab's stock race, and returns it as a history.
func raceForStock(naive bool) *history.History {
	db, err := store.Open(ctx, filepath.Join(GinkgoT().TempDir(), "mall.db"), store.Options{PoolSize: 16, PoolWait: fixture.Patience, ProductDelay: 200 * time.Millisecond})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(db.Close)
	Expect(db.SeedProduct(ctx, store.Product{ID: 1, Name: "thing"}, 0)).To(Succeed())
	handler := lab.New(lab.Options{Redis: fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}).Client, Store: db})
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, fmt.Sprint("/api/scenarios/stock/race?naive=", naive), nil))
	Expect(response.Code).To(Equal(http.StatusOK), response.Body.String())
	var race struct {
		Result struct {
			Units, Left int64
			Served      []bool
		}
	}
	Expect(json.Unmarshal(response.Body.Bytes(), &race)).To(Succeed())

	h := &history.History{Products: []history.Product{{ID: 1, Stocked: race.Result.Units}}}
	h.Ledger.Left = map[int64]int64{1: race.Result.Left}
	for buyer, served := range race.Result.Served {
		if id := int64(buyer); served {
			h.Purchases = append(h.Purchases, history.Purchase{Status: http.StatusCreated, Key: fmt.Sprint(id), Product: 1, Qty: 1, Order: id})
			h.Ledger.Orders = append(h.Ledger.Orders, history.Order{ID: id, Product: 1, Qty: 1, State: history.Paid})
		}
	}
	return h
}

// raceForPrice changes a price while a load holds the old one, and reads it again when it must be fresh.
func raceForPrice(naive bool) *history.History {
	client := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}).Client
	var price atomic.Int64
	loaded, changed := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(loaded) })
	load := func(_ context.Context, id int64) (store.Product, error) {
		product := store.Product{ID: id, PriceCents: price.Load()}
		announce()
		<-changed
		return product, nil
	}
	lookUp, invalidate := lab.Textbook(client, "product:", time.Hour, load), func() error { return client.Del(ctx, "product:1").Err() }
	if !naive {
		products, err := cache.New(client, cache.Config[int64, store.Product]{Prefix: "product:", Load: load, RedisTimeout: fixture.Patience})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(products.Close)
		lookUp, invalidate = products.Lookup, func() error { return products.Invalidate(ctx, 1) }
	}

	r := newRecorder()
	r.Products = []history.Product{{ID: 1}}
	record := func(list *[]history.Price, start time.Duration, cents int64) {
		note(r, list, history.Price{Span: r.since(start), Status: http.StatusOK, Product: 1, Cents: cents})
	}
	read := func() {
		start := r.now()
		product, _, err := lookUp(ctx, 1)
		Expect(err).NotTo(HaveOccurred())
		record(&r.Reads, start, product.PriceCents)
	}
	go func() {
		defer GinkgoRecover()
		defer close(changed)
		<-loaded
		start := r.now()
		price.Store(100)
		Expect(invalidate()).To(Succeed())
		record(&r.Changes, start, 100)
	}()
	read()
	time.Sleep(history.MaxStale + time.Millisecond)
	read()
	return &r.History
}

var _ = DescribeTable("The checks catch the lab's naive code, and pass its cure", func(race func(naive bool) *history.History, wanted string) {
	Expect(race(true).Check()).To(ConsistOf(HavePrefix(wanted)))
	Expect(race(false).Check()).To(BeEmpty())
},
	Entry("for stock", raceForStock, "stock: product 1 had 10 units"),
	Entry("for the cache", raceForPrice, "price: mall 0 served 0"),
)
