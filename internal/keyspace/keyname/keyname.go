// Package keyname turns key names, which are arbitrary bytes and can hold secrets, into bounded,
// printable ASCII.
package keyname

import (
	"fmt"
	"hash/crc32"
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
	markerLength = len("...(4294967295 bytes, #01234567)")
)

// Show escapes a name as redis-cli does. With mask, each run of 20 or more token characters becomes its
// first 6 and "*". A long name is cut, and ends with its length and a checksum that keep it distinct.
func Show(name string, mask bool) string {
	var text []byte
	fits := 0
	for rest := name; rest != ""; {
		if run := tokenRun(rest); mask && run >= tokenLength {
			text = append(append(text, rest[:tokenKept]...), '*')
			rest = strings.TrimLeftFunc(rest, isToken)
		} else {
			text, rest = appendEscaped(text, rest[0]), rest[1:]
		}
		if len(text) > MaxShown {
			return fmt.Sprintf("%s...(%d bytes, #%08x)", text[:fits], len(name), crc32.ChecksumIEEE([]byte(name)))
		}
		if len(text) <= MaxShown-markerLength {
			fits = len(text)
		}
	}
	return string(text)
}

// Shorten cuts a name from Show to MaxShort, for places where space is scarce. It stays distinct.
func Shorten(shown string) string {
	const marker = len("...#01234567")
	size, fits := 0, 0
	for i := 0; i < len(shown); {
		end := min(i+escapeLength(shown[i:]), len(shown))
		for ; i < end; i++ {
			size += jsonLength(shown[i])
		}
		if size > MaxShort {
			return fmt.Sprintf("%s...#%08x", shown[:fits], crc32.ChecksumIEEE([]byte(shown)))
		}
		if size <= MaxShort-marker {
			fits = i
		}
	}
	return shown
}

// tokenRun counts the token characters that start text, up to tokenLength.
func tokenRun(text string) int {
	n := 0
	for n < min(len(text), tokenLength) && isToken(rune(text[n])) {
		n++
	}
	return n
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
