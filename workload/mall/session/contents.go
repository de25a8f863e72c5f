package session

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/mall/store"
)

// Contents is all that a session holds. Products are in order of id.
type Contents struct {
	Name       string   `json:"name"`
	Cart       []Line   `json:"cart"`
	Favourites []int64  `json:"favourites"`
	CheckIns   CheckIns `json:"checkIns"`
}

// Line is one product in a cart.
type Line struct {
	ProductID int64 `json:"productId"`
	Qty       int64 `json:"qty"`
}

// CheckIns sums up the days on which a visitor checked in.
type CheckIns struct {
	Today bool `json:"today"`
	// Streak is the number of days in a row, up to today or, if today is still open, yesterday.
	Streak int `json:"streak"`
	Total  int `json:"total"`
}

// Read returns a session's contents, in one round trip.
func (s *Sessions) Read(ctx context.Context, id ID) (Contents, error) {
	keys, ttl, pipe := id.keys(), ttl(), s.client.TxPipeline()
	profile, cart := pipe.HGetAll(ctx, keys[0]), pipe.HGetAll(ctx, keys[1])
	favourites, days := pipe.SMembers(ctx, keys[2]), pipe.GetRange(ctx, keys[3], 0, -1)
	for _, key := range keys {
		pipe.PExpire(ctx, key, ttl)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return Contents{}, err
	}
	if len(profile.Val()) == 0 {
		return Contents{}, ErrGone
	}
	today := store.Day(s.now()) - number(profile.Val()["firstDay"])
	contents := Contents{Name: profile.Val()["name"], Cart: lines(cart), Favourites: []int64{}, CheckIns: countCheckIns(days.Val(), max(int(today), 0))}
	err := favourites.ScanSlice(&contents.Favourites)
	slices.Sort(contents.Favourites)
	return contents, err
}

func lines(cart *redis.MapStringStringCmd) []Line {
	all := []Line{}
	for productID, qty := range cart.Val() {
		all = append(all, Line{ProductID: number(productID), Qty: number(qty)})
	}
	slices.SortFunc(all, func(a, b Line) int { return cmp.Compare(a.ProductID, b.ProductID) })
	return all
}

func countCheckIns(bitmap string, today int) CheckIns {
	marked := func(day int) bool { return day >= 0 && day/8 < len(bitmap) && bitmap[day/8]&(0x80>>(day%8)) != 0 }
	sum := CheckIns{Today: marked(today)}
	for _, eight := range []byte(bitmap) {
		sum.Total += bits.OnesCount8(eight)
	}
	last := today
	if !sum.Today {
		last--
	}
	for marked(last - sum.Streak) {
		sum.Streak++
	}
	return sum
}

// number reads what change.lua wrote.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
