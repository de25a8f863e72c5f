package livestate

import "strings"

// A pattern matches a whole key name, in time proportional to the name's length. It is literal text, and:
//
//	(a|b)     either text
//	*         one byte or more
//	<ns>      only at the start: a namespace, which is empty or ends in neither a letter nor a digit
//	<id>      only as the last wildcard: the text after the last colon or closing brace
//	<number>  an <id> of digits
type pattern struct {
	namespaced bool
	// literals are the texts around each *, up to the id.
	literals []string
	// A pattern with an id ends with it and with afterID.
	hasID, numeric bool
	afterID        string
}

// parts are the pieces of a name that a pattern matched.
type parts struct{ namespace, id string }

// expand returns a pattern's text once for each choice among its alternatives.
func expand(text string) []string {
	before, rest, found := strings.Cut(text, "(")
	if !found {
		return []string{text}
	}
	choices, after, _ := strings.Cut(rest, ")")
	var texts []string
	for choice := range strings.SplitSeq(choices, "|") {
		texts = append(texts, expand(before+choice+after)...)
	}
	return texts
}

// parsePattern reads a pattern that has no alternatives left.
func parsePattern(text string) *pattern {
	p := &pattern{numeric: strings.Contains(text, "<number>")}
	text, p.namespaced = strings.CutPrefix(text, "<ns>")
	text, p.afterID, p.hasID = strings.Cut(strings.Replace(text, "<number>", "<id>", 1), "<id>")
	p.literals = strings.Split(text, "*")
	return p
}

func (p *pattern) match(name string) (parts, bool) {
	var found parts
	if p.hasID {
		if !strings.HasSuffix(name, p.afterID) || !strings.Contains(name, p.literals[0]) {
			return found, false
		}
		name, found.id = cutID(name[:len(name)-len(p.afterID)])
		if found.id == "" || p.numeric && !isNumber(found.id) {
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

// fill returns the name of a companion. In its template <ns> and <id> stand for the parts, <key> for the
// whole name, and <parent> for the name up to its last colon.
func (p parts) fill(template, name string) string {
	var filled strings.Builder
	filled.Grow(len(template) + len(name))
	for template != "" {
		literal, rest, _ := strings.Cut(template, "<")
		placeholder, rest, _ := strings.Cut(rest, ">")
		filled.WriteString(literal)
		switch placeholder {
		case "ns":
			filled.WriteString(p.namespace)
		case "id":
			filled.WriteString(p.id)
		case "key":
			filled.WriteString(name)
		case "parent":
			filled.WriteString(name[:max(strings.LastIndexByte(name, ':'), 0)])
		}
		template = rest
	}
	return filled.String()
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
