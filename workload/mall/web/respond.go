package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"cacheguard.dev/cacheguard/workload/mall/breaker"
	"cacheguard.dev/cacheguard/workload/mall/catalog"
	"cacheguard.dev/cacheguard/workload/mall/orders"
	"cacheguard.dev/cacheguard/workload/mall/sales"
	"cacheguard.dev/cacheguard/workload/mall/session"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// statusClientLeft appears only in metrics, as nobody is there to receive it.
const statusClientLeft = 499

// Shared by all responses, so that setting them allocates nothing.
var jsonType, noStore = []string{"application/json"}, []string{"no-store"}

// refusal is an error that the client caused, and may read.
type refusal struct {
	status int
	detail string
}

func (r *refusal) Error() string { return r.detail }

// Refuse returns an error whose status and text go to the client.
func Refuse(status int, format string, args ...any) error {
	return &refusal{status: status, detail: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return Refuse(http.StatusBadRequest, format, args...)
}

// knownErrors are the other errors whose text a client may read.
var knownErrors = []struct {
	err    error
	status int
}{
	{store.ErrNotFound, http.StatusNotFound},
	{sales.ErrUnranked, http.StatusNotFound},
	{session.ErrGone, http.StatusUnauthorized},
	{session.ErrFull, http.StatusConflict},
	{orders.ErrSoldOut, http.StatusConflict},
	{orders.ErrWrongState, http.StatusConflict},
	{orders.ErrKeyReused, http.StatusUnprocessableEntity},
	{store.ErrBusy, http.StatusServiceUnavailable},
	{breaker.ErrOpen, http.StatusServiceUnavailable},
}

func (a *api) serve(r route) http.HandlerFunc {
	successes := a.durations.WithLabelValues(r.pattern, strconv.Itoa(r.status)) // Most requests need no look-up of labels.
	return func(w http.ResponseWriter, request *http.Request) {
		start, durations := time.Now(), successes
		if body, err := r.handle(w, request); err != nil {
			status := a.writeError(w, request, err)
			durations = a.durations.WithLabelValues(r.pattern, strconv.Itoa(status))
		} else {
			WriteBody(w, r.status, body)
		}
		durations.Observe(time.Since(start).Seconds())
	}
}

// WriteBody answers with a body as JSON. Only a client that has gone makes a write fail.
func WriteBody(w http.ResponseWriter, status int, body any) {
	if body == nil {
		w.WriteHeader(status)
		return
	}
	w.Header()["Content-Type"] = jsonType
	if document, ok := body.(catalog.Document); ok {
		_, _ = w.Write(document)
		return
	}
	w.Header()["Cache-Control"] = noStore
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (a *api) writeError(w http.ResponseWriter, request *http.Request, err error) int {
	if errors.Is(err, context.Canceled) && request.Context().Err() != nil {
		w.WriteHeader(statusClientLeft)
		return statusClientLeft
	}
	status, detail, known := Explain(err)
	if !known {
		a.logFailure.Do(func() { a.Logger.Error("A request failed", "route", request.Pattern, "error", err) })
	}
	if errors.Is(err, session.ErrGone) {
		setSessionCookie(w, request, "")
	}
	WriteProblem(w, status, detail)
	return status
}

// Explain returns the status and the text with which to answer an error. If it reports false, the error comes from
// Redis or the database and can name hosts and users, so it is only for the log.
func Explain(err error) (status int, detail string, known bool) {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status, refused.detail, true
	}
	for _, known := range knownErrors {
		if errors.Is(err, known.err) {
			return known.status, err.Error(), true
		}
	}
	return http.StatusServiceUnavailable, "the database or Redis did not answer: try again", false
}

// WriteProblem answers with an RFC 9457 problem.
func WriteProblem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Type   string `json:"type"`
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
	}{"about:blank", http.StatusText(status), status, detail})
}
