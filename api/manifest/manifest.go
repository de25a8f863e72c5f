// Package manifest reads a CacheGuard manifest as the API server would: through the generated CRD, with
// the same defaults and the same refusals.
package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// MaxBytes is the largest file that is read. It is the API server's limit on a request.
const MaxBytes = 3 << 20

// Load reads the one guard in a file. See Read.
func Load(path string) (*v1alpha1.CacheGuard, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	guard, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return guard, nil
}

// Read returns the one guard among the YAML or JSON documents in r, defaulted and validated. Other kinds
// of object are skipped, a List is looked into, and the guard's status is dropped.
func Read(r io.Reader) (*v1alpha1.CacheGuard, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the manifest is larger than %s", v1alpha1.Size(MaxBytes))
	}
	guard, err := parse(text)
	if err != nil {
		return nil, shortened(err)
	}
	return guard, nil
}

func parse(text []byte) (*v1alpha1.CacheGuard, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	objects, err := decode(text)
	if err != nil {
		return nil, err
	}
	var guards []map[string]any
	var names []string
	for _, object := range objects {
		if object["kind"] == v1alpha1.Kind {
			name, _, _ := unstructured.NestedString(object, "metadata", "name")
			guards, names = append(guards, object), append(names, fmt.Sprintf("%q", name))
		}
	}
	switch len(guards) {
	case 0:
		return nil, noGuard(objects)
	case 1:
		return admit(guards[0])
	default:
		return nil, fmt.Errorf("there are %d guards (%s): keep one in the file", len(guards), strings.Join(names, ", "))
	}
}

func noGuard(objects []map[string]any) error {
	const named = 5
	var kinds []string
	for _, object := range objects {
		if kind, ok := object["kind"].(string); ok && len(kinds) < named && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) == 0 {
		return fmt.Errorf("no document has kind: %s", v1alpha1.Kind)
	}
	return fmt.Errorf("no document has kind: %s; there are %q", v1alpha1.Kind, kinds)
}

// Complete returns a spec that was built in Go with its defaults filled in, or the reason it is invalid.
func Complete(spec v1alpha1.CacheGuardSpec) (v1alpha1.CacheGuardSpec, error) {
	guard := v1alpha1.CacheGuard{Spec: spec}
	guard.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	guard.Name = "guard"
	encoded, err := json.Marshal(guard)
	if err != nil {
		return spec, err
	}
	completed, err := Read(bytes.NewReader(encoded))
	if err != nil {
		return spec, err
	}
	return completed.Spec, nil
}
