package history

import (
	"fmt"
	"net/http"
)

func (h *History) checkStock() (broken []string) {
	sold := map[int64]int64{}
	for _, order := range h.Ledger.Orders {
		if order.State != Cancelled {
			sold[order.Product] += order.Qty
		}
	}
	for _, product := range h.Products {
		if left := h.Ledger.Left[product.ID]; left < 0 || sold[product.ID]+left != product.Stocked {
			broken = append(broken, fmt.Sprintf("stock: product %d had %d units, but %d are sold and %d left", product.ID, product.Stocked, sold[product.ID], left))
		}
	}
	return broken
}

func (h *History) checkOrders() (broken []string) {
	report := func(format string, args ...any) { broken = append(broken, fmt.Sprintf("orders: "+format, args...)) }
	rows := map[int64]Order{}
	for _, row := range h.Ledger.Orders {
		rows[row.ID] = row
	}
	orderOf, keyOf := map[string]int64{}, map[int64]string{}
	confirmedAt := map[string]Span{}
	for _, p := range h.Purchases {
		if at, confirmed := confirmedAt[p.Key]; confirmed && p.Status == http.StatusConflict && p.Start > at.End {
			report("%s was refused after it had got order %d", p.Key, orderOf[p.Key])
		}
		if !p.Succeeded() {
			continue
		}
		if row := rows[p.Order]; row.Product != p.Product || row.Qty != p.Qty {
			report("order %d was confirmed to %s, and is lost", p.Order, p.Key)
		}
		if earlier, found := orderOf[p.Key]; found && earlier != p.Order {
			report("%s was doubled, as orders %d and %d", p.Key, earlier, p.Order)
		}
		if other, found := keyOf[p.Order]; found && other != p.Key {
			report("the id %d was given to both %s and %s", p.Order, other, p.Key)
		}
		orderOf[p.Key], keyOf[p.Order], confirmedAt[p.Key] = p.Order, p.Key, p.Span
	}

	// An order that nobody was told of needs a buyer who never learned the outcome.
	type goods struct{ product, qty int64 }
	inDoubt, counted := map[goods]int{}, map[string]bool{}
	for _, p := range h.Purchases {
		if _, confirmed := orderOf[p.Key]; p.Unsettled() && !confirmed && !counted[p.Key] {
			inDoubt[goods{p.Product, p.Qty}]++
			counted[p.Key] = true
		}
	}
	for _, row := range h.Ledger.Orders {
		if g := (goods{row.Product, row.Qty}); keyOf[row.ID] == "" {
			inDoubt[g]--
			if inDoubt[g] < 0 {
				report("order %d is one more than buyers asked for", row.ID)
			}
		}
	}

	for _, c := range h.Conclusions {
		if state := rows[c.Order].State; c.Succeeded() && state != c.State {
			report("order %d was confirmed as %s, and is %s", c.Order, c.State, state)
		}
	}
	return broken
}
