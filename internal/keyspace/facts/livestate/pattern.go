package livestate

import (
	"slices"
	"strings"
)

// A pattern matches a whole key name, in time proportional to the name's length. It is literal text, and:
//
//	(a|b)     either text
//	*         one byte or more
//	<ns>      only at the start: a namespace, which is empty or ends in neither a letter nor a digit
//	<id>      only as the last wildcard: the text after the last colon or closing brace
//	<number>  an <id> of digits
//	<token>   an <id> of 32 bytes or more
type pattern struct {
	namespaced bool
	// literals are the texts around each *, up to the id.
	literals []string
	// validID is set if the pattern ends with an id, and then with afterID.
	validID func(string) bool
	afterID string
}

var idKinds = map[string]func(string) bool{
	"<id>":     func(string) bool { return true },
	"<number>": isNumber,
	"<token>":  func(id string) bool { return len(id) >= 32 },
}

// parts are the pieces of a name that a pattern matched.
type parts struct{ namespace, id string }

// expand returns a pattern's text once for each choice among its alternatives.
func expand(text string) []string {
	innermost := strings.LastIndexByte(text, '(')
	if innermost < 0 {
		return []string{text}
	}
	choices, after, _ := strings.Cut(text[innermost+1:], ")")
	var texts []string
	for choice := range strings.SplitSeq(choices, "|") {
		texts = append(texts, expand(text[:innermost]+choice+after)...)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// parsePattern reads a pattern that has no alternatives left.
func parsePattern(text string) *pattern {
	p := &pattern{}
	text, p.namespaced = strings.CutPrefix(text, "<ns>")
	for kind, valid := range idKinds {
		if before, after, found := strings.Cut(text, kind); found {
			text, p.validID, p.afterID = before, valid, after
		}
	}
	p.literals = strings.Split(text, "*")
	return p
}

func (p *pattern) match(name string) (parts, bool) {
	var found parts
	if p.validID != nil {
		if !strings.HasSuffix(name, p.afterID) || !strings.Contains(name, p.literals[0]) {
			return found, false
		}
		name, found.id = cutID(name[:len(name)-len(p.afterID)])
		if found.id == "" || !p.validID(found.id) {
			return found, false
		}
	}
	last := len(p.literals) - 1
	if !strings.HasSuffix(name, p.literals[last]) {
		return found, false
	}
	name = name[:len(name)-len(p.literals[last])]
	if last == 0 {
		found.namespace = name
		return found, name == "" || p.namespaced && isNamespace(name)
	}
	start := p.start(name)
	if start < 0 {
		return found, false
	}
	found.namespace, name = name[:start], name[start+len(p.literals[0]):]
	for _, literal := range p.literals[1:last] {
		if name == "" {
			return found, false
		}
		_, after, present := strings.Cut(name[1:], literal)
		if !present {
			return found, false
		}
		name = after
	}
	return found, name != ""
}

// start returns where the first literal is in name, after the shortest namespace, or -1.
func (p *pattern) start(name string) int {
	if !p.namespaced {
		if strings.HasPrefix(name, p.literals[0]) {
			return 0
		}
		return -1
	}
	for from := 0; ; from++ {
		at := strings.Index(name[from:], p.literals[0])
		if at < 0 {
			return -1
		}
		from += at
		if isNamespace(name[:from]) {
			return from
		}
	}
}

func cutID(name string) (before, id string) {
	at := len(name)
	for at > 0 && name[at-1] != ':' && name[at-1] != '}' {
		at--
	}
	return name[:at], name[at:]
}

func isNamespace(text string) bool { return text == "" || !isAlphanumeric(text[len(text)-1]) }

func isNumber(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func isUpper(b byte) bool { return 'A' <= b && b <= 'Z' }

func isLower(b byte) bool { return 'a' <= b && b <= 'z' }

func isAlphanumeric(b byte) bool { return isLower(b) || isUpper(b) || '0' <= b && b <= '9' }
