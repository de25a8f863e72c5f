package livestate

import "strings"

// hasWord reports whether name has one of the words, in either case. Words end at punctuation, and where
// camelCase starts a new one. After a slash, a question mark or a space the name is taken to quote a URL or a
// search, such as page:/shop/door-lock. There a word counts only if it stands alone after a colon.
func hasWord(name string, words []string) bool {
	quoted := false
	for start := 0; start < len(name); {
		if b := name[start]; !isAlphanumeric(b) {
			quoted = quoted || b == '/' || b == '?' || b == ' '
			start++
			continue
		}
		end := wordEnd(name, start)
		if isOneOf(name[start:end], words) {
			alone := strings.HasSuffix(name[:start], ":") && (end == len(name) || name[end] == ':')
			if alone || !quoted && !strings.HasPrefix(name[end:], " ") {
				return true
			}
		}
		start = end
	}
	return false
}

func wordEnd(name string, start int) int {
	for end := start + 1; end < len(name); end++ {
		if !isAlphanumeric(name[end]) || isUpper(name[end]) && isLower(name[end-1]) {
			return end
		}
	}
	return len(name)
}

func isOneOf(word string, words []string) bool {
	for _, candidate := range words {
		if len(word) == len(candidate) && strings.EqualFold(word, candidate) {
			return true
		}
	}
	return false
}
