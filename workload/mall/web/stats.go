package web

import (
	"context"
	"net/http"
)

func (a *api) getViews(ctx context.Context, id int64) (any, error) {
	views, err := a.Store.Views(ctx, id)
	return map[string]int64{"views": views}, err
}

func (a *api) getRank(ctx context.Context, id int64) (any, error) { return a.Sales.Rank(ctx, id) }

func (a *api) latestSales(_ http.ResponseWriter, r *http.Request) (any, error) {
	return listOf(a.Sales.Latest(r.Context()))
}

func (a *api) topSales(_ http.ResponseWriter, r *http.Request) (any, error) {
	in := readQuery(r, "limit")
	limit := in.numberOr("limit", pageSize, 10)
	if in.err != nil {
		return nil, in.err
	}
	return listOf(a.Sales.Top(r.Context(), limit))
}

func (a *api) visitors(_ http.ResponseWriter, r *http.Request) (any, error) {
	return a.Traffic.Visitors(r.Context())
}
