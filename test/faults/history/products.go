package history

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"
)

const (
	// MaxStale is how long a price may be served after its change was confirmed.
	MaxStale = time.Second
	// maxStaleUnconfirmed applies when the mall that committed the change may have died before telling Redis.
	maxStaleUnconfirmed = 5 * time.Second

	never = time.Duration(math.MaxInt64)
)

func (h *History) checkServed() (broken []string) {
	created := map[int64]Span{}
	for _, product := range h.Products {
		created[product.ID] = product.Span
	}
	running := newClock(h.Stalls)
	check := func(id int64, call Call) {
		creation, exists := created[id]
		if !exists || call.Status != http.StatusNotFound || call.Start < creation.End {
			return
		}
		// A mall that cannot tell Redis of a product gives the others a fixed time to do so, which a stall uses up.
		// During a failover, two malls can have different masters.
		disturbed := slices.ContainsFunc(h.Stalls, creation.overlaps) || slices.ContainsFunc(h.Failovers, creation.overlaps)
		if disturbed && running.elapsed(h.afterFailovers(creation.End, call), call.Start) <= MaxStale {
			return
		}
		broken = append(broken, fmt.Sprintf("served: mall %d gave 404 at %s for product %d, which exists since %s", call.Mall, call.Start, id, creation.End))
	}
	for _, read := range h.Reads {
		check(read.Product, read.Call)
	}
	for _, purchase := range h.Purchases {
		check(purchase.Product, purchase.Call)
	}
	return broken
}

// version is one price of a product. It was committed within its span, whose end is never if nobody saw it.
type version struct {
	Span
	bound time.Duration
}

type priceKey struct{ product, cents int64 }

func (h *History) versions() map[priceKey]version {
	versions := map[priceKey]version{}
	for _, product := range h.Products {
		versions[priceKey{product.ID, product.Price}] = version{product.Span, MaxStale}
	}
	for _, change := range h.Changes {
		if key := (priceKey{change.Product, change.Cents}); change.Succeeded() {
			versions[key] = version{change.Span, MaxStale}
		} else if change.Unsettled() {
			versions[key] = version{Span{change.Start, never}, maxStaleUnconfirmed}
		}
	}
	for _, read := range h.Reads {
		key := priceKey{read.Product, read.Cents}
		if v := versions[key]; read.Succeeded() && v.bound == maxStaleUnconfirmed {
			v.End = min(v.End, read.End)
			versions[key] = v
		}
	}
	return versions
}

// checkPrices counts a price's age from the end of a change that surely came after it, to the start of the read.
// Slow requests can only make that shorter.
func (h *History) checkPrices() (broken []string) {
	versions, ofProduct := h.versions(), map[int64][]version{}
	for key, v := range versions {
		ofProduct[key.product] = append(ofProduct[key.product], v)
	}
	running := newClock(h.Stalls)
	for _, read := range h.Reads {
		if !read.Succeeded() || ofProduct[read.Product] == nil {
			continue
		}
		served, written := versions[priceKey{read.Product, read.Cents}]
		what := func() string {
			return fmt.Sprintf("price: mall %d served %d at %s for product %d", read.Mall, read.Cents, read.Start, read.Product)
		}
		if !written || served.Start > read.End {
			broken = append(broken, what()+", which nobody had set")
			continue
		}
		replaced := never
		for _, next := range ofProduct[read.Product] {
			if next.Start > served.End && next.End < read.Start && running.elapsed(h.afterFailovers(next.End, read.Call), read.Start) > next.bound {
				replaced = min(replaced, next.End)
			}
		}
		if replaced != never {
			broken = append(broken, fmt.Sprintf("%s, %s after it was replaced", what(), read.Start-replaced))
		}
	}
	return broken
}

// checkViews allows views to be lost, but not to be counted twice.
func (h *History) checkViews() (broken []string) {
	most := map[int64]int64{}
	for _, read := range h.Reads {
		if read.Succeeded() || read.Unsettled() {
			most[read.Product]++
		}
	}
	for _, product := range h.Products {
		if counted := h.Ledger.Views[product.ID]; counted > most[product.ID] {
			broken = append(broken, fmt.Sprintf("views: product %d has %d, from at most %d reads", product.ID, counted, most[product.ID]))
		}
	}
	return broken
}
