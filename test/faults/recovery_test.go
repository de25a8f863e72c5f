package faults_test

import (
	"errors"
	"fmt"
	"time"

	"cacheguard.dev/cacheguard/test/faults/history"
	"cacheguard.dev/cacheguard/test/fixture"
)

// awaitRecovery records when each part works again. The malls must do so under load.
func (w *world) awaitRecovery(stopLoad func()) {
	healed := w.Faults[len(w.Faults)-1].End
	await := func(goals map[string]func() error) {
		for len(goals) > 0 {
			for what, try := range goals {
				recovery := history.Recovery{What: what}
				if err := try(); err != nil {
					if recovery.Failure = err.Error(); w.now() < healed+history.RecoverWithin+fixture.Patience {
						continue
					}
				}
				recovery.Span = w.since(healed)
				w.t.Logf("%s: %s", recovery.End.Round(time.Millisecond), what)
				note(w.recorder, &w.Recoveries, recovery)
				delete(goals, what)
			}
			w.wait(200 * time.Millisecond)
		}
	}
	await(map[string]func() error{"full service by every mall": w.shop.serving})
	w.wait(2 * history.MaxStale) // For a price that the last fault left stale to be seen as such.
	stopLoad()
	await(map[string]func() error{
		"enforcement by the operator": w.enforcement(), "the expiry of unpaid orders": w.shop.expired, "the sale of the last units": w.shop.sellOut,
	})
	w.tenant.noteDenials(w.t)
}

// serving returns an error unless every mall uses Redis again, and answers.
func (s *shop) serving() (err error) {
	product := s.products()[0].ID
	for i, mall := range s.malls {
		session, _ := s.call(i, request{line: "POST /api/sessions"})
		err = errors.Join(err, mall.expect("cacheguard_mall_breaker_open", 0), mall.expect("cacheguard_cache_tracking", 1), answered(session),
			answered(s.reprice(i, product)), answered(s.read(i, product)), answered(s.buy(i, "", s.wish(product, 1)).Call))
	}
	return err
}

func (s *shop) expired() error {
	for _, order := range s.ledger().Orders {
		if order.State == history.Unpaid {
			return fmt.Errorf("order %d is unpaid", order.ID)
		}
	}
	return nil
}

// sellOut buys what is left of the newest products, which fails if Redis holds less stock than the database.
func (s *shop) sellOut() (err error) {
	left, scarce := s.ledger().Left, s.products()[staples:]
	for i, product := range scarce[max(len(scarce)-30, 0):] {
		if units := left[product.ID]; units > 0 {
			err = errors.Join(err, answered(s.buy(i%len(s.malls), "", s.wish(product.ID, units)).Call))
		}
	}
	return err
}

// enforcement returns a test of whether the operator has dealt with keys written since, and reports good health.
func (w *world) enforcement() func() error {
	var big, immortal string
	fixture.Await(w.t, "Redis to take keys", func() (err error) {
		big, immortal, err = w.tenant.plant()
		return err
	})
	return func() error {
		w.operators.revive()
		if left, err := w.tenant.client.Exists(ctx, big).Result(); err != nil || left > 0 {
			return errors.Join(err, fmt.Errorf("%s is not unlinked", big))
		}
		if ttl, err := w.tenant.client.TTL(ctx, immortal).Result(); err != nil || ttl <= 0 {
			return errors.Join(err, fmt.Errorf("%s has no TTL", immortal))
		}
		return w.operators.healthy()
	}
}
