// Package keyname turns key names, which are arbitrary bytes and can hold secrets, into bounded,
// printable ASCII.
package keyname

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

const (
	// MaxShown is the longest text that Show returns.
	MaxShown = 1024
	// MaxShort is the most bytes that the text from Shorten takes in JSON, without its quotes.
	MaxShort = 160

	tokenLength = 20
	tokenKept   = 6
	// Room for the longest marker that follows a name which was cut.
	markerLength = len("...(4294967295 bytes, #0123456789ab)")
)

// Show escapes text as redis-cli does. With mask, each run of 20 or more token characters, other than a path of
// plain words, becomes its first 6 and "*". A long text is cut, and ends with its length and a checksum.
func Show(text string, mask bool) string { return show(text, mask, false) }

// Key is Show for a key's name. A name that was masked ends with a checksum too, so that no two look alike.
func Key(name string, mask bool) string { return show(name, mask, true) }

func show(name string, mask, distinct bool) string {
	var text []byte
	fits, masked := 0, false
	plainUntil := 0 // The end of a run that is known to need no masking.
	for i := 0; i < len(name); {
		if mask && i >= plainUntil {
			run := tokenRun(name[i:])
			if len(run) >= tokenLength && !isPath(run) {
				text = append(append(text, run[:tokenKept]...), '*')
				i, masked = i+len(run), true
			} else {
				plainUntil = i + max(len(run), 1)
			}
		} else {
			text, i = appendEscaped(text, name[i]), i+1
		}
		if len(text) > MaxShown || masked && distinct && len(text) > MaxShown-markerLength {
			return fmt.Sprintf("%s...(%d bytes, #%s)", text[:fits], len(name), checksum(name))
		}
		if len(text) <= MaxShown-markerLength {
			fits = len(text)
		}
	}
	if masked && distinct {
		return string(text) + "#" + checksum(name)
	}
	return string(text)
}

// checksum returns the first 12 digits that sha256sum prints.
func checksum(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

// Shorten cuts a name from Show to MaxShort, for places where space is scarce. It stays distinct.
func Shorten(shown string) string {
	const marker = len("...#0123456789ab")
	size, fits := 0, 0
	for i := 0; i < len(shown); {
		end := min(i+escapeLength(shown[i:]), len(shown))
		for ; i < end; i++ {
			size += jsonLength(shown[i])
		}
		if size > MaxShort {
			return shown[:fits] + "...#" + checksum(shown)
		}
		if size <= MaxShort-marker {
			fits = i
		}
	}
	return shown
}

// Printable escapes, masks and bounds text that a server chose.
func Printable(text string) string { return Shorten(Show(text, true)) }

// tokenRun returns the token characters that start text.
func tokenRun(text string) string { return text[:len(text)-len(strings.TrimLeftFunc(text, isToken))] }

// pathPart matches a short word in lower case, or a short number.
var pathPart = regexp.MustCompile(`^([a-z_-]{0,16}|v?[0-9]{1,10})$`)

// isPath reports whether a run is a path such as /products/electronics/1001. A random token hardly ever is.
func isPath(run string) bool {
	for part := range strings.SplitSeq(run, "/") {
		if !pathPart.MatchString(part) {
			return false
		}
	}
	return true
}

// isToken covers hex, UUIDs, both alphabets of base64, and percent-encoding.
func isToken(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune("-_+/=%", c)
}

const special, specialLetters = "\\\"\n\r\t\a\b", `\"nrtab`

func appendEscaped(text []byte, c byte) []byte {
	if i := strings.IndexByte(special, c); i >= 0 {
		return append(text, '\\', specialLetters[i])
	}
	if c < ' ' || c > '~' {
		return fmt.Appendf(text, `\x%02x`, c)
	}
	return append(text, c)
}

func escapeLength(text string) int {
	switch {
	case strings.HasPrefix(text, `\x`):
		return 4
	case text[0] == '\\':
		return 2
	}
	return 1
}

func jsonLength(c byte) int {
	switch c {
	case '<', '>', '&':
		return len(`\u003c`)
	case '\\', '"':
		return 2
	}
	return 1
}
