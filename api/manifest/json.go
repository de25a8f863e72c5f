package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// errNotJSON ends a walk at text that may still be YAML.
var errNotJSON = errors.New("not JSON")

// checkJSON applies the limits to JSON documents, and refuses a repeated field. It returns the offset at which
// the last whole document ends, or the length of the text if nothing else follows.
func checkJSON(text []byte) (int, error) {
	w := jsonWalk{tokens: json.NewDecoder(bytes.NewReader(text))}
	w.tokens.UseNumber()
	for range maxDocuments + 1 {
		end := int(w.tokens.InputOffset())
		switch err := w.value(); {
		case errors.Is(err, io.EOF):
			return len(text), nil
		case errors.Is(err, errNotJSON):
			return end, nil
		case err != nil:
			return 0, err
		}
	}
	return 0, errTooManyDocuments
}

type jsonWalk struct {
	tokens *json.Decoder
	// path has a step for each object and list that is open: ".name" or "[index]".
	path []string
}

func (w *jsonWalk) next() (json.Token, error) {
	token, err := w.tokens.Token()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errNotJSON
	}
	return token, err
}

// value reads one value and all within it.
func (w *jsonWalk) value() error {
	opening, err := w.next()
	if _, nested := opening.(json.Delim); !nested {
		return err
	}
	depth, fields := len(w.path), map[string]bool{}
	if depth >= maxDepth {
		return errTooDeep
	}
	for index := 0; w.tokens.More(); index++ {
		step := "[" + strconv.Itoa(index) + "]"
		if opening == json.Delim('{') {
			name, err := w.next()
			if err != nil {
				return err
			}
			step = fmt.Sprint(".", name)
			if fields[step] {
				return fmt.Errorf("duplicate field %q", strings.TrimPrefix(strings.Join(w.path[:depth], "")+step, "."))
			}
			fields[step] = true
		}
		w.path = append(w.path[:depth], step)
		if err := w.value(); err != nil {
			return err
		}
	}
	w.path = w.path[:depth]
	_, err = w.next()
	return err
}
