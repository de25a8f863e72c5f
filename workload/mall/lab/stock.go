package lab

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/mall/stock"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

const (
	unitsOnSale = 10
	buyers      = 20
)

type stockResult struct {
	Units int `json:"units"`
	Sold  int `json:"sold"`
	// Served says of each buyer whether they got a unit.
	Served []bool `json:"served"`
	// Left is the stock that Redis shows afterwards.
	Left int `json:"left"`
}

// sale is a stock that exists only for one run. Nothing but the check in Redis limits what it sells.
type sale struct {
	*run
	gate    *stock.Gate
	product int64
	sold    atomic.Int64
	// allChecked holds each naive buyer until all have read the stock.
	allChecked func(context.Context)
}

// stockRace has more buyers than units come at once. Between the check and the sale, each looks up the price.
func (r *run) stockRace(ctx context.Context) (any, error) {
	product, err := r.anyProduct(ctx)
	if err != nil {
		return nil, err
	}
	s := &sale{run: r, gate: stock.NewGate(r.Redis, r.key("stock:")), product: product, allChecked: newBarrier(buyers)}
	s.gate.Lease = runTimeout // No database stands behind this gate, so a hold that ran out would oversell.
	keys := s.gate.Keys(product)
	r.closers = append(r.closers, func() {
		for _, key := range keys {
			r.Redis.Expire(context.WithoutCancel(ctx), key, keyTTL) // If this fails, the gate's own TTL ends it.
		}
	})
	if err := s.gate.Sync(ctx, s.level(0)); err != nil {
		return nil, err
	}
	buy := s.buyThroughGate
	if r.naive {
		buy = s.buyNaively
	}
	served := make([]bool, buyers)
	err = inParallel(ctx, buyers, buyers, func(ctx context.Context, i int) (err error) {
		served[i], err = buy(ctx, strconv.Itoa(i))
		return err
	})
	if err != nil {
		return nil, err
	}
	left, err := r.Redis.Get(ctx, keys[0]).Int()
	r.suggest("GET %s", keys[0])
	return stockResult{unitsOnSale, int(s.sold.Load()), served, left}, err
}

func (s *sale) level(sold int64) store.Level {
	return store.Level{ProductID: s.product, Units: unitsOnSale - sold, Version: 1 + sold}
}

// buyNaively writes back a number that others have changed since it was read.
func (s *sale) buyNaively(ctx context.Context, _ string) (bool, error) {
	key := s.gate.Keys(s.product)[0]
	left, err := s.Redis.Get(ctx, key).Int()
	if err != nil || left <= 0 {
		return false, err
	}
	s.allChecked(ctx)
	if _, err := s.query(ctx, s.product); err != nil {
		return false, err
	}
	s.sold.Add(1)
	return true, s.Redis.Set(ctx, key, left-1, keyTTL).Err()
}

func (s *sale) buyThroughGate(ctx context.Context, buyer string) (bool, error) {
	granted, err := s.reserve(ctx, buyer)
	if !granted {
		return false, err
	}
	if _, err := s.query(ctx, s.product); err != nil {
		return false, err
	}
	return true, s.gate.Settle(ctx, buyer, s.level(s.sold.Add(1)))
}

func (s *sale) reserve(ctx context.Context, buyer string) (bool, error) {
	for {
		switch verdicts, err := s.gate.Reserve(ctx, s.product, buyer, 1); {
		case errors.Is(err, stock.ErrStale):
			if err := s.gate.Settle(ctx, buyer, s.level(s.sold.Load())); err != nil {
				return false, err
			}
		case err != nil:
			return false, err
		case verdicts[0] != stock.Contested:
			return verdicts[0] == stock.Granted, nil
		default:
			bounded.Sleep(ctx, 10*time.Millisecond) // The last units are held for others, whose orders may yet fail.
		}
	}
}
