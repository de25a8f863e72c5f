package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
)

var gluedComment = regexp.MustCompile(`(?m)^---#`)

// decode returns every object in text as kubectl reads it, with the items of a List after that List.
func decode(text []byte) ([]map[string]any, error) {
	// kubectl takes this for a separator and a comment, and YAML for text. The checks must see what kubectl will.
	text = gluedComment.ReplaceAll(text, []byte("--- #"))
	if err := check(text); err != nil {
		return nil, err
	}
	var objects []map[string]any
	documents := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), len(text))
	for number := 1; ; number++ {
		object, err := nextObject(documents)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		objects = append(objects, object)
		items, _ := object["items"].([]any)
		for _, item := range items {
			if listed, ok := item.(map[string]any); ok {
				objects = append(objects, listed)
			}
		}
	}
}

// nextObject returns nil for a document that is empty.
func nextObject(documents *utilyaml.YAMLOrJSONDecoder) (map[string]any, error) {
	var document json.RawMessage
	if err := documents.Decode(&document); err != nil || len(document) == 0 {
		return nil, err
	}
	var object map[string]any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(document, &object); err != nil {
		return nil, errors.New("it is not an object with apiVersion and kind")
	}
	return object, nil
}

// check refuses text that is not safe to decode.
func check(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("the manifest is not in UTF-8: save it in that encoding")
	}
	if err := checkText(text); err != nil {
		return err
	}
	if !utilyaml.IsJSONBuffer(text) {
		return checkYAML(text)
	}
	end, err := checkJSON(text)
	if err != nil || end == len(text) {
		return err
	}
	// What follows the JSON is decoded as YAML. Empty lines take the JSON's place, so that errors name the right one.
	blank := bytes.Repeat([]byte("\n"), bytes.Count(text[:end], []byte("\n")))
	if err := checkYAML(append(blank, text[end:]...)); err != nil {
		return errors.Join(json.NewDecoder(bytes.NewReader(text[end:])).Decode(new(json.RawMessage)), err)
	}
	return nil
}

// checkYAML applies the limits, gives syntax errors their line in the file, not in the document, and refuses a
// repeated field, of which kubectl would silently keep the last.
func checkYAML(text []byte) error {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	var aliases expansion
	for range maxDocuments + 1 {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return withUsualCause(err, text)
		}
		if err := aliases.add(&document, 0, false); err != nil {
			return err
		}
		if err := checkRepeats(&document); err != nil {
			return err
		}
	}
	return errTooManyDocuments
}

func withUsualCause(err error, text []byte) error {
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")):
		return fmt.Errorf("%w (remove the lines of ``` that were copied with the manifest)", err)
	case bytes.Contains(text, []byte(":\u00a0")):
		return fmt.Errorf("%w (a colon is followed by a no-break space, as web pages have them: type a plain space)", err)
	case strings.Contains(err.Error(), "mapping values are not allowed"):
		return fmt.Errorf(`%w (check the indentation, and quote a value that ends in a colon: prefix: "user:")`, err)
	case strings.Contains(err.Error(), "cannot start any token"):
		return fmt.Errorf("%w (indent with spaces, not tabs, and quote a value that starts with a symbol)", err)
	}
	return err
}

func checkRepeats(node *yaml.Node) error {
	lines := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if first, repeated := lines[child.Value]; repeated {
				return fmt.Errorf("line %d: duplicate field %q, first given on line %d", child.Line, child.Value, first)
			}
			lines[child.Value] = child.Line
		}
		if err := checkRepeats(child); err != nil {
			return err
		}
	}
	return nil
}
