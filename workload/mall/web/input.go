package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxBodyBytes is the largest body of a request.
	MaxBodyBytes = 16 << 10
	maxNameRunes = 200
)

// bounds is the range of a whole number.
type bounds struct{ least, most int64 }

var (
	anyID    = bounds{math.MinInt64, math.MaxInt64}
	price    = bounds{0, 1_000_000_000_000}
	units    = bounds{0, 1_000_000_000}
	quantity = bounds{1, 1_000_000}
	pageSize = bounds{1, 100}
)

func (s bounds) parse(name, text string) (int64, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err == nil && number >= s.least && number <= s.most:
		return number, nil
	case text == "":
		return 0, badRequest("%s is missing", name)
	case s == anyID && !errors.Is(err, strconv.ErrRange):
		return 0, badRequest("%s must be a whole number, not %.40s", name, text)
	default:
		return 0, badRequest("%s must be a whole number from %d to %d, not %.40s", name, s.least, s.most, text)
	}
}

func pathID(r *http.Request) (int64, error) { return anyID.parse("the id", r.PathValue("id")) }

// input reads the fields of a body or a query, and keeps the first error that it finds.
type input struct {
	fields map[string]string
	err    error
}

// readBody reads a JSON object that has no fields but the named ones.
func readBody(w http.ResponseWriter, r *http.Request, names ...string) *input {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &input{err: Refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", MaxBodyBytes)}
	}
	var fields map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(body, &fields)
	}
	if err != nil || !utf8.Valid(body) {
		return &input{err: badRequest("the body must be one JSON object in UTF-8, with %s", strings.Join(names, ", "))}
	}
	in := &input{fields: make(map[string]string, len(fields))}
	for name, value := range fields {
		in.fields[name] = string(value)
	}
	return in.refuseUnknown(names)
}

// readQuery reads a query that has no parameters but the named ones.
func readQuery(r *http.Request, names ...string) *input {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return &input{err: badRequest("the query cannot be read: %v", err)}
	}
	in := &input{fields: map[string]string{}}
	for name, values := range query {
		in.fields[name] = strings.Join(values, ",")
	}
	return in.refuseUnknown(names)
}

func (in *input) refuseUnknown(names []string) *input {
	for name := range in.fields {
		if !slices.Contains(names, name) {
			in.fail(badRequest("%.40q is unknown here: give %s", name, strings.Join(names, ", ")))
		}
	}
	return in
}

func (in *input) fail(err error) { in.err = cmp.Or(in.err, err) }

func (in *input) number(name string, s bounds) int64 {
	number, err := s.parse(name, in.fields[name])
	in.fail(err)
	return number
}

func (in *input) numberOr(name string, s bounds, fallback int64) int64 {
	if _, given := in.fields[name]; !given {
		return fallback
	}
	return in.number(name, s)
}

// name reads a JSON string that people will see.
func (in *input) name(field string) string {
	var text string
	err := json.Unmarshal([]byte(in.fields[field]), &text)
	if err != nil || strings.TrimSpace(text) == "" || utf8.RuneCountInString(text) > maxNameRunes || strings.ContainsFunc(text, unicode.IsControl) {
		in.fail(badRequest("%s must be text of 1 to %d characters, with no control characters", field, maxNameRunes))
	}
	return text
}

func (in *input) pathID(r *http.Request) int64 {
	id, err := pathID(r)
	in.fail(err)
	return id
}
