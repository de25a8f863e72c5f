// Package session keeps each visitor's profile, cart, favourites and check-ins in Redis, where every
// replica finds them. They expire together, a week after their last use.
package session

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/mall/store"
)

const (
	// MaxItems is the most products that a cart holds, and the most favourites.
	MaxItems = 100

	lifetime, jitter = 7 * 24 * time.Hour, 24 * time.Hour
	// unusedLifetime is that of a session whose cookie has never come back, as a crawler's does not.
	unusedLifetime = 15 * time.Minute
)

var (
	// ErrGone means that the session has ended, or never was.
	ErrGone = errors.New("the session has ended")
	// ErrFull means that a cart or the favourites hold MaxItems already.
	ErrFull = fmt.Errorf("at most %d products fit: remove one first", MaxItems)
)

//go:embed change.lua
var changeSource string

var change = redis.NewScript(changeSource)

// ID names a session in Redis and in the database. It is a hash of the token, which only the visitor has.
type ID string

// Identify returns the ID of the session that a token opens.
func Identify(token string) ID {
	sum := sha256.Sum256([]byte(token))
	return ID(hex.EncodeToString(sum[:16]))
}

// keys returns the keys of the profile, the cart, the favourites and the check-ins, all in one Cluster slot.
func (id ID) keys() []string {
	key := "session:{" + string(id) + "}"
	return []string{key, key + ":cart", key + ":favourites", key + ":checkins"}
}

// Sessions reads and changes sessions. Every use of one renews its TTL.
type Sessions struct {
	client redis.UniversalClient
	now    func() time.Time
}

// New returns the sessions in a Redis. The clock now decides the day of a check-in.
func New(client redis.UniversalClient, now func() time.Time) *Sessions {
	return &Sessions{client: client, now: now}
}

// Create starts an empty session and returns its token. It gets its full lifetime at its first use.
func (s *Sessions) Create(ctx context.Context) (string, error) {
	token, lifetime := rand.Text(), unusedLifetime+mathrand.N(unusedLifetime)
	return token, change.Run(ctx, s.client, Identify(token).keys(), lifetime.Milliseconds(), "create", 0, store.Day(s.now()), MaxItems).Err()
}

// Touch returns ErrGone unless the session exists.
func (s *Sessions) Touch(ctx context.Context, id ID) error { return s.change(ctx, id, "touch", 0, 0) }

// SetName changes the name in the profile.
func (s *Sessions) SetName(ctx context.Context, id ID, name string) error {
	return s.change(ctx, id, "name", 0, name)
}

// SetCart sets how many units of a product the cart holds. With 0 the product is removed.
func (s *Sessions) SetCart(ctx context.Context, id ID, productID, qty int64) error {
	return s.change(ctx, id, "cart", productID, qty)
}

// SetFavourite adds a product to the favourites, or removes it.
func (s *Sessions) SetFavourite(ctx context.Context, id ID, productID int64, favourite bool) error {
	return s.change(ctx, id, "favourite", productID, favourite)
}

// CheckIn marks today, by UTC. The bitmap has one bit for each day since the session began.
func (s *Sessions) CheckIn(ctx context.Context, id ID) error {
	return s.change(ctx, id, "check-in", 0, store.Day(s.now()))
}

// End removes a session and all that it holds.
func (s *Sessions) End(ctx context.Context, id ID) error {
	return s.client.Del(ctx, id.keys()...).Err()
}

func (s *Sessions) change(ctx context.Context, id ID, name string, productID int64, value any) error {
	result, err := change.Run(ctx, s.client, id.keys(), ttl().Milliseconds(), name, productID, value, MaxItems).Text()
	switch result {
	case "gone":
		return ErrGone
	case "full":
		return ErrFull
	}
	return err
}

func ttl() time.Duration { return lifetime + mathrand.N(jitter) }
