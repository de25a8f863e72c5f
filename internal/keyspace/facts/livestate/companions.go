package livestate

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// maxPrefixes is how many of a name's possible prefixes are tried for <prefix>. Each costs a command.
	maxPrefixes = 3
	// maxQueueName is the longest name that is given companions, each of which is about as long.
	maxQueueName = 1024
)

// companionTexts holds the longest literal text of each template.
var companionTexts = func() (texts []string) {
	placeholder := regexp.MustCompile(`<\w+>`)
	for _, e := range table {
		for template := range strings.FieldsSeq(e.companions) {
			texts = append(texts, slices.MaxFunc(placeholder.Split(template, -1), func(a, b string) int { return len(a) - len(b) }))
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}()

// MayBeCompanion reports whether a name can be among the Companions of some key. It is false for most names.
func MayBeCompanion(name string) bool {
	return slices.ContainsFunc(companionTexts, func(text string) bool { return strings.Contains(name, text) })
}

// companionNames fills in a template, in which these stand for pieces of a key's name:
//
//	<ns>, <id>         what its pattern matched
//	<key>              all of it
//	<parent>           all before its last colon
//	<prefix>, <rest>   its two halves, cut at each place where a prefix may end. Each cut gives a name
func companionNames(template, name string, matched parts) []string {
	if !strings.Contains(template, "<prefix>") {
		return []string{fill(template, name, matched, 0)}
	}
	var names []string
	for _, cut := range prefixLengths(name) {
		names = append(names, fill(template, name, matched, cut))
	}
	return names
}

// prefixLengths returns 0, and the ends of name's first few parts. Colons and hash tags divide a name that
// has them, and other punctuation divides the rest.
func prefixLengths(name string) []int {
	separators := ":}"
	if !strings.ContainsAny(name, separators) {
		separators = "_-./"
	}
	lengths := make([]int, 1, 1+maxPrefixes)
	for length := 0; len(lengths) <= maxPrefixes; {
		at := strings.IndexAny(name[length:], separators)
		if at < 0 {
			break
		}
		length += at + 1
		lengths = append(lengths, length)
	}
	return lengths
}

func fill(template, name string, matched parts, cut int) string {
	var filled strings.Builder
	filled.Grow(len(template) + len(name))
	for template != "" {
		literal, rest, _ := strings.Cut(template, "<")
		placeholder, rest, _ := strings.Cut(rest, ">")
		filled.WriteString(literal)
		switch placeholder {
		case "ns":
			filled.WriteString(matched.namespace)
		case "id":
			filled.WriteString(matched.id)
		case "key":
			filled.WriteString(name)
		case "parent":
			filled.WriteString(name[:max(strings.LastIndexByte(name, ':'), 0)])
		case "prefix":
			filled.WriteString(name[:cut])
		case "rest":
			filled.WriteString(name[cut:])
		}
		template = rest
	}
	return filled.String()
}
