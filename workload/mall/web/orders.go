package web

import (
	"context"
	"math"
	"net/http"
	"strings"

	"cacheguard.dev/cacheguard/workload/mall/orders"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

const maxKeyBytes = 255

func (a *api) placeOrder(w http.ResponseWriter, r *http.Request) (any, error) {
	in := readBody(w, r, "productId", "qty")
	request := orders.Request{ProductID: in.number("productId", anyID), Qty: in.number("qty", quantity)}
	if keys, given := r.Header["Idempotency-Key"]; given {
		request.IdempotencyKey = strings.Join(keys, ",")
		if request.IdempotencyKey == "" || len(request.IdempotencyKey) > maxKeyBytes {
			in.fail(badRequest("Idempotency-Key must have 1 to %d bytes", maxKeyBytes))
		}
	}
	if _, err := sessionID(r); err == nil && in.err == nil {
		request.Owner, in.err = a.owner(r)
	}
	if in.err != nil {
		return nil, in.err
	}
	if err := a.checkProduct(r.Context(), request.ProductID); err != nil {
		return nil, err
	}
	order, err := a.Desk.Place(r.Context(), request)
	return order, DescribeNotFound(err, "product", request.ProductID)
}

// owner returns the request's session, if that is still alive.
func (a *api) owner(r *http.Request) (string, error) {
	id, err := sessionID(r)
	if err == nil {
		err = a.Sessions.Touch(r.Context(), id)
	}
	return string(id), err
}

func (a *api) listOrders(_ http.ResponseWriter, r *http.Request) (any, error) {
	in := readQuery(r, "before", "limit")
	before, limit := in.numberOr("before", anyID, math.MaxInt64), int(in.numberOr("limit", pageSize, defaultPageSize))
	if in.err != nil {
		return nil, in.err
	}
	owner, err := a.owner(r)
	if err != nil {
		return nil, err
	}
	own, err := a.Store.Orders(r.Context(), owner, before, limit+1)
	return cutPage(own, limit, func(o store.Order) int64 { return o.ID }), err
}

// ofOwnOrder acts on the order in the path, for the session that placed it.
func (a *api) ofOwnOrder(act func(ctx context.Context, owner string, id int64) (store.Order, error)) handler {
	return func(_ http.ResponseWriter, r *http.Request) (any, error) {
		id, err := pathID(r)
		if err != nil {
			return nil, err
		}
		owner, err := a.owner(r)
		if err != nil {
			return nil, err
		}
		order, err := act(r.Context(), owner, id)
		return order, DescribeNotFound(err, "order of this session with the id", id)
	}
}
