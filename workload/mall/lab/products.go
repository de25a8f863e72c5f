package lab

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/mall/web"
)

const shownProducts = 6

type productState struct {
	ID    int64 `json:"id"`
	Stock int64 `json:"stock"`
	// TTL is the seconds that the product has left in Redis, or 0 if it is not there.
	TTL float64 `json:"ttl"`
}

// productStates shows the first products' live state without touching their cache, so the page can poll it.
func (l *lab) productStates(request *http.Request) (any, error) {
	ctx := request.Context()
	ids, err := l.Store.ProductIDs(ctx, 0, shownProducts)
	if err != nil {
		return nil, err
	}
	items := make([]productState, len(ids))
	for i, id := range ids {
		level, err := l.Store.Stock(ctx, id)
		if err != nil {
			return nil, err
		}
		items[i] = productState{ID: id, Stock: level.Units}
		items[i].TTL, err = l.secondsLeft(ctx, l.Catalog.Key(id))
		if err != nil {
			return nil, err
		}
	}
	return map[string]any{"items": items, "queries": l.Catalog.Queries()}, nil
}

type productRead struct {
	Product json.RawMessage `json:"product"`
	Tier    cache.Tier      `json:"tier"`
	Millis  float64         `json:"millis"`
}

// readProduct reads a product through the shop's own cache, and says what answered.
func (l *lab) readProduct(request *http.Request) (any, error) {
	id, err := strconv.ParseInt(request.PathValue("id"), 10, 64)
	if err != nil {
		return nil, web.Refuse(http.StatusBadRequest, "the id must be a whole number")
	}
	start := time.Now()
	document, tier, err := l.Catalog.Lookup(request.Context(), id)
	return productRead{document, tier, time.Since(start).Seconds() * 1000}, web.DescribeNotFound(err, "product", id)
}
