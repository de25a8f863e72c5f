package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// With MaxBytes, these bound the time and memory that reading a manifest takes. Each is checked before the
// step whose cost it bounds.
const (
	// maxItems is the most fields and list items in a file. MaxBytes of usual manifests have about 100,000.
	maxItems     = 200_000
	maxDocuments = 10_000
	// maxDepth is the deepest nesting. A CRD's is about 30.
	maxDepth = 200
	// maxAliasedValues is the most values that a file's aliases may repeat. Their text is limited to MaxBytes.
	maxAliasedValues = 100_000
	// maxGuardValues is the most values in a guard, without its status. The largest spec has about 5,000.
	maxGuardValues = 20_000

	// An error lists at most maxProblems, and gives at most maxProblemBytes of each.
	maxProblems, maxProblemBytes = 20, 600
)

var (
	errTooDeep          = fmt.Errorf("it is nested deeper than %d levels", maxDepth)
	errTooManyDocuments = fmt.Errorf("there are more than %d documents: put the guard in a file of its own", maxDocuments)

	tagDirective = regexp.MustCompile(`(^|[\r\n\x{85}\x{2028}\x{2029}\x{feff}])%TAG[ \t]`)
)

// checkText refuses text that even a parser would take too much memory for.
func checkText(text []byte) error {
	if countItems(text) > maxItems {
		return fmt.Errorf("there are more than %d fields and items: put the guard in a file of its own, and keep its lists short", maxItems)
	}
	// A parser copies the directive's text into every value that has the tag.
	if bytes.Contains(text, []byte("%TAG")) && tagDirective.Match(text) {
		return errors.New("a %TAG directive is not supported, as in kubectl: remove it")
	}
	return nil
}

// countItems counts the signs that can start a field or a list item, wherever they stand.
func countItems(text []byte) (items int) {
	for i, sign := range text {
		switch sign {
		case ',', '[', '{':
			items++
		case ':', '?', '-':
			// Anything but visible ASCII may be a space or a line break. The end of "---" starts no item.
			spaced := i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~'
			if spaced && !bytes.HasSuffix(text[:i+1], []byte("--")) {
				items++
			}
		}
	}
	return items
}

// expansion adds up what the aliases and merge keys of a file repeat.
type expansion struct{ values, bytes int }

// add walks a node as a decoder would, and stops at the first limit that it passes.
func (e *expansion) add(node *yaml.Node, depth int, aliased bool) error {
	if aliased {
		e.values, e.bytes = e.values+1, e.bytes+len(node.Value)
	}
	switch {
	case depth > maxDepth:
		return errTooDeep
	case e.values > maxAliasedValues || e.bytes > MaxBytes:
		return fmt.Errorf("excessive aliasing: aliases may repeat at most %d values and %d MiB of text", maxAliasedValues, MaxBytes>>20)
	case node.Kind == yaml.AliasNode:
		return e.add(node.Alias, depth, true)
	}
	for _, child := range node.Content {
		if err := e.add(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}

// countValues counts a decoded value and all within it.
func countValues(value any) int {
	count := 1
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			count += countValues(field)
		}
	case []any:
		for _, item := range value {
			count += countValues(item)
		}
	}
	return count
}

// overlong returns the lists and maps that are longer than the schema allows. Validating their items would take
// time that grows with the square of the faults found.
func overlong(value any, node *schema.Structural, path *field.Path) (found field.ErrorList) {
	var bounds schema.ValueValidation
	if node.ValueValidation != nil {
		bounds = *node.ValueValidation
	}
	switch value := value.(type) {
	case map[string]any:
		if most := bounds.MaxProperties; most != nil && int64(len(value)) > *most {
			return field.ErrorList{field.TooMany(path, len(value), int(*most))}
		}
		for _, name := range slices.Sorted(maps.Keys(node.Properties)) {
			property := node.Properties[name]
			found = append(found, overlong(value[name], &property, path.Child(name))...)
		}
	case []any:
		if most := bounds.MaxItems; most != nil && int64(len(value)) > *most {
			return field.ErrorList{field.TooMany(path, len(value), int(*most))}
		}
		for i := 0; i < len(value) && node.Items != nil; i++ {
			found = append(found, overlong(value[i], node.Items, path.Index(i))...)
		}
	}
	return found
}

// shortened returns an error that is short enough to read and to log, whatever the manifest held.
func shortened(err error) error {
	lines := strings.Split(err.Error(), "\n")
	if more := len(lines) - maxProblems; more > 0 {
		lines = append(lines[:maxProblems], fmt.Sprintf("and %d more", more))
	}
	for i, line := range lines {
		if len(line) > maxProblemBytes {
			// The field comes first and the cause last, with the value between them.
			lines[i] = strings.ToValidUTF8(line[:maxProblemBytes/2]+" … "+line[len(line)-maxProblemBytes/2:], "")
		}
	}
	if text := strings.Join(lines, "\n"); text != err.Error() {
		return errors.New(text)
	}
	return err
}
