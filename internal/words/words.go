// Package words writes numbers and causes the same way in every report, event and page.
package words

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Count writes a number with separators: 1,200.
func Count(n int64) string { return humanize.Comma(n) }

// Plural writes a number of things: 1 key, 1,200 keys.
func Plural(n int64, singular string) string {
	return Count(n) + " " + english.PluralWord(int(n), singular, "")
}

// Bytes writes a size, such as 1.2 MiB, or "-" for one that was not measured.
func Bytes(n int64) string {
	if n <= 0 {
		return "-"
	}
	return humanize.IBytes(uint64(n))
}

// Because returns the sentence "what: cause.", or "" if there is no cause.
func Because(what string, cause error) string {
	if cause == nil {
		return ""
	}
	return fmt.Sprintf("%s: %v.", what, cause)
}

// Join joins the sentences that are not empty.
func Join(sentences ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(sentences), func(s string) bool { return s == "" }), " ")
}
