package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
)

// decode returns every object in text as kubectl reads it, with the items of a List after that List.
func decode(text []byte) ([]map[string]any, error) {
	if !utilyaml.IsJSONBuffer(text) {
		if err := checkYAML(text); err != nil {
			return nil, err
		}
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
	repeated, err := kjson.UnmarshalStrict(document, &object)
	if err != nil {
		return nil, errors.New("it is not an object with apiVersion and kind")
	}
	return object, errors.Join(repeated...)
}

// checkYAML gives syntax errors their line in the file, not in the document, and refuses a repeated
// field, of which kubectl would silently keep the last.
func checkYAML(text []byte) error {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return withUsualCause(err)
		}
		if err := checkRepeats(&document); err != nil {
			return err
		}
	}
}

func withUsualCause(err error) error {
	switch {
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
