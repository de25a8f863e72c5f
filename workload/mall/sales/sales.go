// Package sales carries paid orders through a Redis Stream into a list of the latest sales and a
// leaderboard of the last seven days.
package sales

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/mall/store"
	"cacheguard.dev/cacheguard/workload/queue"
)

const (
	// MaxLatest is how many sales the list keeps.
	MaxLatest = 50

	latestKey = "sales:latest"
	latestTTL = 7 * 24 * time.Hour
)

//go:embed latest.lua
var latestSource string

var pushLatest = redis.NewScript(latestSource)

// Sale is a paid order, as everybody may see it.
type Sale struct {
	OrderID   int64 `json:"orderId"`
	ProductID int64 `json:"productId"`
	Qty       int64 `json:"qty"`
	// PaidAt is in Unix milliseconds.
	PaidAt int64 `json:"paidAt"`
}

// Board shows sales. It is safe for concurrent use.
type Board struct {
	client redis.UniversalClient
	store  *store.Store
	locker *lock.Locker
	events *queue.Stream
}

// New returns a board. Run events with Record as the handler.
func New(client redis.UniversalClient, db *store.Store, locker *lock.Locker, events *queue.Stream) *Board {
	return &Board{client: client, store: db, locker: locker, events: events}
}

// Publish announces paid orders for one product, as one event. An event that Redis does not take is
// missing from the latest sales, but the leaderboard learns of it from the database.
func (b *Board) Publish(ctx context.Context, paid []store.Order) {
	var sales []Sale
	now := time.Now().UnixMilli()
	for _, order := range paid[max(len(paid)-MaxLatest, 0):] {
		sales = append(sales, Sale{OrderID: order.ID, ProductID: order.ProductID, Qty: order.Qty, PaidAt: now})
	}
	body, _ := json.Marshal(sales) // Numbers cannot fail to encode.
	_ = b.events.Publish(ctx, queue.Job{ID: strconv.FormatInt(paid[0].ID, 10), Body: body})
}

// Record is the stream's handler. It can be repeated without harm.
func (b *Board) Record(ctx context.Context, event queue.Job) error {
	var sales []Sale
	if err := json.Unmarshal(event.Body, &sales); err != nil || len(sales) == 0 {
		return err
	}
	args := []any{int(latestTTL.Seconds()), MaxLatest}
	for _, sale := range sales {
		entry, _ := json.Marshal(sale)
		args = append(args, entry)
	}
	if err := pushLatest.Run(ctx, b.client, []string{latestKey}, args...).Err(); err != nil {
		return err
	}
	return b.rescore(ctx, sales[0].ProductID)
}

// Latest returns the most recent sales, newest first.
func (b *Board) Latest(ctx context.Context) ([]Sale, error) {
	entries, err := b.client.LRange(ctx, latestKey, 0, MaxLatest-1).Result()
	sales := make([]Sale, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		err = json.Unmarshal([]byte(entries[i]), &sales[i])
	}
	slices.SortStableFunc(sales, func(a, b Sale) int { return cmp.Compare(b.PaidAt, a.PaidAt) }) // Consumers overtake each other.
	return sales, err
}
