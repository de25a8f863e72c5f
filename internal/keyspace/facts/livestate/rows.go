package livestate

import "strings"

// row is one alternative of an entry of the table, ready to match.
type row struct {
	client     string
	role       *role
	match      func(name string) (parts, bool)
	companions []string
}

// rowsByType has the rows for each type of key, in the table's order.
var rowsByType = indexTable()

func indexTable() map[string][]row {
	index := map[string][]row{}
	for _, e := range table {
		for _, match := range matchers(e.name) {
			for keyType := range strings.FieldsSeq(e.types) {
				index[keyType] = append(index[keyType], row{e.client, e.role, match, strings.Fields(e.companions)})
			}
		}
	}
	return index
}

func matchers(text string) (all []func(string) (parts, bool)) {
	if list, isWords := strings.CutPrefix(text, anyWordOf); isWords {
		words := strings.Fields(list)
		return append(all, func(name string) (parts, bool) { return parts{}, hasWord(name, words) })
	}
	for _, alternative := range expand(text) {
		all = append(all, parsePattern(alternative).match)
	}
	return all
}
