package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"cacheguard.dev/cacheguard/workload/mall/store"
)

const defaultPageSize = 20

// page is a list, and the cursor with which to ask for what follows it.
type page[T any] struct {
	Items []T   `json:"items"`
	Next  int64 `json:"next,omitempty"`
}

// cutPage makes a page from up to limit+1 items. The one too many shows that more follow.
func cutPage[T any](items []T, limit int, id func(T) int64) page[T] {
	if len(items) <= limit {
		return page[T]{Items: items}
	}
	return page[T]{Items: items[:limit], Next: id(items[limit-1])}
}

type stockBody struct {
	Stock int64 `json:"stock"`
}

// DescribeNotFound says which thing store.ErrNotFound is about.
func DescribeNotFound(err error, thing string, id int64) error {
	if errors.Is(err, store.ErrNotFound) {
		return Refuse(http.StatusNotFound, "there is no %s %d", thing, id)
	}
	return err
}

func (a *api) admin(next handler) handler {
	wanted := sha256.Sum256([]byte(a.AdminToken))
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		given := sha256.Sum256([]byte(token))
		if a.Demo || token != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 {
			return next(w, r)
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		return nil, Refuse(http.StatusUnauthorized, "this route needs the header Authorization: Bearer <the mall's MALL_ADMIN_TOKEN>")
	}
}

// checkProduct asks the catalogue, whose cache and filter keep absent ids from the database.
func (a *api) checkProduct(ctx context.Context, id int64) error {
	_, _, err := a.Catalog.Lookup(ctx, id)
	return DescribeNotFound(err, "product", id)
}

// ofProduct serves something about the product in the path, if that exists.
func (a *api) ofProduct(read func(ctx context.Context, id int64) (any, error)) handler {
	return func(_ http.ResponseWriter, r *http.Request) (any, error) {
		id, err := pathID(r)
		if err == nil {
			err = a.checkProduct(r.Context(), id)
		}
		if err != nil {
			return nil, err
		}
		return read(r.Context(), id)
	}
}

func (a *api) getProduct(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := pathID(r)
	if err != nil {
		return nil, err
	}
	document, _, err := a.Catalog.Lookup(r.Context(), id)
	if err != nil {
		return nil, DescribeNotFound(err, "product", id)
	}
	a.Traffic.Count(id, a.Limiter.ClientIP(r))
	return document, nil
}

func (a *api) listProducts(_ http.ResponseWriter, r *http.Request) (any, error) {
	a.Traffic.Visit(a.Limiter.ClientIP(r))
	in := readQuery(r, "after", "limit", "ids")
	if _, given := in.fields["ids"]; given {
		return a.pickProducts(r.Context(), in)
	}
	after, limit := in.numberOr("after", anyID, 0), int(in.numberOr("limit", pageSize, defaultPageSize))
	if in.err != nil {
		return nil, in.err
	}
	products, err := a.Store.ProductPage(r.Context(), after, limit+1)
	return cutPage(products, limit, func(p store.Product) int64 { return p.ID }), err
}

func (a *api) pickProducts(ctx context.Context, in *input) (any, error) {
	if len(in.fields) > 1 {
		in.fail(badRequest("ids cannot be given with after or limit"))
	}
	var ids []int64
	for text := range strings.SplitSeq(in.fields["ids"], ",") {
		id, err := anyID.parse("each of ids", text)
		in.fail(err)
		ids = append(ids, id)
		if len(ids) > int(pageSize.most) {
			return nil, badRequest("ids may name at most %d products", pageSize.most)
		}
	}
	if in.err != nil {
		return nil, in.err
	}
	return listOf(a.Catalog.GetMany(ctx, ids))
}

func listOf[T any](items []T, err error) (any, error) { return page[T]{Items: items}, err }

func (a *api) createProduct(w http.ResponseWriter, r *http.Request) (any, error) {
	in := readBody(w, r, "name", "priceCents", "stock")
	product := store.NewProduct{Name: in.name("name"), PriceCents: in.number("priceCents", price), Units: in.number("stock", units)}
	if in.err != nil {
		return nil, in.err
	}
	id, err := a.Editor.Create(product)
	if err != nil {
		return nil, err
	}
	w.Header().Set("Location", "/api/products/"+strconv.FormatInt(id, 10))
	return store.Product{ID: id, Name: product.Name, PriceCents: product.PriceCents}, nil
}

func (a *api) setPrice(_ http.ResponseWriter, r *http.Request) (any, error) {
	in := readQuery(r, "priceCents")
	id, priceCents := in.pathID(r), in.number("priceCents", price)
	if in.err != nil {
		return nil, in.err
	}
	product, err := a.Editor.Set(r.Context(), id, store.PriceCents, priceCents)
	return product, DescribeNotFound(err, "product", id)
}

func (a *api) getStock(ctx context.Context, id int64) (any, error) {
	level, err := a.Store.Stock(ctx, id)
	return stockBody{level.Units}, DescribeNotFound(err, "product", id)
}

func (a *api) setStock(w http.ResponseWriter, r *http.Request) (any, error) {
	in := readBody(w, r, "stock")
	id, stock := in.pathID(r), in.number("stock", units)
	if in.err != nil {
		return nil, in.err
	}
	_, err := a.Editor.Set(r.Context(), id, store.Units, stock)
	return stockBody{stock}, DescribeNotFound(err, "product", id)
}
