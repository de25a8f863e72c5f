// Package stock is the gate in Redis that lets through to the database only as many buyers as there are
// units. The database is the ledger: it makes the final decision, so the gate may lose its keys at any time.
package stock

import (
	"context"
	_ "embed"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/mall/store"
)

const (
	// Trust is how long the gate relies on a level from the ledger before Reserve returns ErrStale.
	Trust = 15 * time.Second

	keyTTL, keyJitter = time.Hour, 12 * time.Minute
)

// ErrStale means that the gate does not know the product's stock, or no longer trusts what it knows.
// Read the ledger, and then call Settle with the same token.
var ErrStale = errors.New("the stock in Redis must be rebuilt from the database")

// Verdict is the gate's answer to one buyer.
type Verdict byte

// The verdicts.
const (
	// Granted holds the units for this buyer until Settle, or until the lease ends.
	Granted Verdict = 'G'
	// Contested means that the units exist but are held for others, whose orders may yet fail.
	Contested Verdict = 'C'
	// SoldOut means that the ledger has too few units.
	SoldOut Verdict = 'S'
)

var (
	//go:embed gate.lua
	gateSource string
	//go:embed reserve.lua
	reserveSource string
	//go:embed settle.lua
	settleSource string

	reserveScript = redis.NewScript(gateSource + reserveSource)
	settleScript  = redis.NewScript(gateSource + settleSource)
)

// Gate guards the stock of the products under one key prefix.
type Gate struct {
	// Lease is how long units stay held for a replica that never settles, because it died. NewGate sets 3s.
	Lease time.Duration

	client redis.UniversalClient
	prefix string
}

// NewGate returns a gate whose keys are <prefix><id> and ledger:{<prefix><id>}. The prefix has no braces.
func NewGate(client redis.UniversalClient, prefix string) *Gate {
	return &Gate{Lease: 3 * time.Second, client: client, prefix: prefix}
}

// Keys returns the key that holds a product's units on sale, and the key of the gate's own records.
func (g *Gate) Keys(productID int64) []string {
	key := g.prefix + strconv.FormatInt(productID, 10)
	return []string{key, "ledger:{" + key + "}"}
}

// Reserve judges a group of buyers in turn, atomically. Repeated with the same token, it takes nothing more.
func (g *Gate) Reserve(ctx context.Context, productID int64, token string, quantities ...int64) ([]Verdict, error) {
	args := append(make([]any, 0, 3+len(quantities)), ttl(), token, g.Lease.Milliseconds())
	for _, qty := range quantities {
		args = append(args, qty)
	}
	verdicts, err := reserveScript.Run(ctx, g.client, g.Keys(productID), args...).Text()
	if err == nil && verdicts == "" {
		return nil, ErrStale
	}
	return []Verdict(verdicts), err
}

// Settle ends the hold made under token, and reports the level that the ledger then had. A level of
// version 0 says that the ledger's answer is unknown.
func (g *Gate) Settle(ctx context.Context, token string, level store.Level) error {
	return settleScript.Run(ctx, g.client, g.Keys(level.ProductID), settleArgs(token, level)...).Err()
}

// Sync reports levels read from the ledger. One that is older than what the gate knows is ignored.
// It keeps the gate up to date, but cannot end ErrStale: after a flush, an old level looks like a new one.
func (g *Gate) Sync(ctx context.Context, levels ...store.Level) error {
	_, err := g.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, level := range levels {
			settleScript.Eval(ctx, pipe, g.Keys(level.ProductID), settleArgs("", level)...) // Pipelines do not recover from NOSCRIPT.
		}
		return nil
	})
	return err
}

func settleArgs(token string, level store.Level) []any {
	return []any{ttl(), token, Trust.Milliseconds(), level.Units, level.Version}
}

func ttl() int64 { return (keyTTL + rand.N(keyJitter)).Milliseconds() }
