// Package ident turns ids into the text that stands for them in Redis, and back.
package ident

import (
	"net/url"
	"reflect"
	"strconv"
	"strings"
)

// ID is any type that can identify a row.
type ID interface {
	~string | ~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64
}

// Braces in an id would choose a key's Cluster slot, and part it from its lease.
var escaper = strings.NewReplacer("%", "%25", "{", "%7B", "}", "%7D")

// Format returns a number in decimal, and a string with %, { and } percent-encoded.
func Format[K ID](id K) string {
	switch value := reflect.ValueOf(id); {
	case value.CanInt():
		return strconv.FormatInt(value.Int(), 10)
	case value.CanUint():
		return strconv.FormatUint(value.Uint(), 10)
	default:
		return escaper.Replace(value.String())
	}
}

// Parse is the inverse of Format. It reports false for text that Format never returns.
func Parse[K ID](text string) (K, bool) {
	var id K
	// Text that does not parse leaves an id that formats differently.
	switch value := reflect.ValueOf(&id).Elem(); {
	case value.CanInt():
		n, _ := strconv.ParseInt(text, 10, 64)
		value.SetInt(n)
	case value.CanUint():
		n, _ := strconv.ParseUint(text, 10, 64)
		value.SetUint(n)
	default:
		s, _ := url.PathUnescape(text)
		value.SetString(s)
	}
	return id, Format(id) == text
}
