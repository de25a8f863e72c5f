package sales

import (
	"context"
	_ "embed"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/mall/store"
)

// The leaderboard's scores are totals read from the database, never increments. So an event that comes
// twice counts once, and a product that was cut from the board comes back with its whole total.
const (
	// MaxRank is how many products the leaderboard holds.
	MaxRank = 1000

	days         = 7
	topTTL       = 5 * time.Minute
	buildTimeout = 5 * time.Second
	// completeMarker is the member that marks a board as complete. It ranks first, so products rank from 1.
	completeMarker = "built"
)

// ErrUnranked means that a product is not on the leaderboard.
var ErrUnranked = errors.New("the product is not among the best sellers of the last seven days")

//go:embed top.lua
var topSource string

var raiseTop = redis.NewScript(topSource)

// Standing is a product's place on the leaderboard.
type Standing struct {
	Rank      int64 `json:"rank"`
	ProductID int64 `json:"productId"`
	Units     int64 `json:"units"`
}

// currentBoard returns the key of today's board, and the first day that it covers.
func currentBoard() (key string, fromDay int64) {
	now := time.Now()
	return "sales:top:" + now.UTC().Format(time.DateOnly), store.Day(now) - days + 1
}

// Top returns the limit products that sold the most units.
func (b *Board) Top(ctx context.Context, limit int64) ([]Standing, error) {
	key, err := b.ensureBoard(ctx)
	if err != nil {
		return nil, err
	}
	members, err := b.client.ZRangeArgsWithScores(ctx, redis.ZRangeArgs{Key: key, Start: 1, Stop: limit, Rev: true}).Result()
	top := make([]Standing, len(members))
	for i := 0; i < len(members) && err == nil; i++ {
		top[i] = Standing{Rank: int64(i + 1), Units: int64(members[i].Score)}
		top[i].ProductID, err = strconv.ParseInt(members[i].Member.(string), 10, 64)
	}
	return top, err
}

// Rank returns one product's place.
func (b *Board) Rank(ctx context.Context, productID int64) (Standing, error) {
	key, err := b.ensureBoard(ctx)
	if err != nil {
		return Standing{}, err
	}
	member, pipe := strconv.FormatInt(productID, 10), b.client.TxPipeline()
	rank, units := pipe.ZRevRank(ctx, key, member), pipe.ZScore(ctx, key, member)
	_, err = pipe.Exec(ctx)
	if errors.Is(err, redis.Nil) {
		err = ErrUnranked
	}
	return Standing{Rank: rank.Val(), ProductID: productID, Units: int64(units.Val())}, err
}

// ensureBoard returns the key of today's board, which it builds from the database if need be.
func (b *Board) ensureBoard(ctx context.Context) (string, error) {
	key, fromDay := currentBoard()
	if err := b.client.ZScore(ctx, key, completeMarker).Err(); !errors.Is(err, redis.Nil) {
		return key, err
	}
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	return key, b.locker.Do(ctx, "sales:top", func(ctx context.Context, _ int64) error {
		if err := b.client.ZScore(ctx, key, completeMarker).Err(); !errors.Is(err, redis.Nil) {
			return err
		}
		best, err := b.store.BestSellers(ctx, fromDay, MaxRank)
		if err != nil {
			return err
		}
		scores := []any{"+inf", completeMarker}
		for _, sold := range best {
			scores = append(scores, sold.Units, sold.ProductID)
		}
		return b.raiseScores(ctx, key, scores...)
	})
}

func (b *Board) rescore(ctx context.Context, productID int64) error {
	key, fromDay := currentBoard()
	units, err := b.store.UnitsSold(ctx, productID, fromDay)
	if err != nil || units == 0 {
		return err
	}
	return b.raiseScores(ctx, key, units, productID)
}

func (b *Board) raiseScores(ctx context.Context, key string, scores ...any) error {
	return raiseTop.Run(ctx, b.client, []string{key}, append([]any{int(topTTL.Seconds()), MaxRank + 1}, scores...)...).Err()
}
