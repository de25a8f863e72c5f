package manifest

import (
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// inWords gives each refusal the message of the field's rule, where the API server would quote a pattern, or
// name only a type or a length. A field gets each message once.
func inWords(invalid field.ErrorList, root *schema.Structural) (worded field.ErrorList) {
	for _, err := range invalid {
		node := schemaAt(root, err.Field)
		form := acceptedForm(node)
		switch {
		case form == "":
		case err.Type == field.ErrorTypeTypeInvalid || err.Type == field.ErrorTypeTooLong:
			err.Detail += "; it " + form
		case strings.Contains(err.Detail, " in body should match "):
			err.Detail = patternMessage(node, err.Detail)
		}
		if !slices.ContainsFunc(worded, func(seen *field.Error) bool { return seen.Field == err.Field && seen.Detail == err.Detail }) {
			worded = append(worded, err)
		}
	}
	return worded
}

// schemaAt returns the schema of a field such as spec.prefixes[0].ttl, or an empty one.
func schemaAt(root *schema.Structural, path string) schema.Structural {
	node := *root
	for step := range strings.SplitSeq(path, ".") {
		if values := node.AdditionalProperties; values != nil && values.Structural != nil {
			return *values.Structural // The rest of the path is a key, which may hold dots.
		}
		name, _, indexed := strings.Cut(step, "[")
		node = node.Properties[name]
		if indexed && node.Items != nil {
			node = *node.Items
		}
	}
	return node
}

// acceptedForm returns what a field's own rule says it must look like, if it gives examples.
func acceptedForm(node schema.Structural) string {
	for _, rule := range node.XValidations {
		if strings.Contains(rule.Message, "such as") {
			return rule.Message
		}
	}
	return ""
}

// patternMessage returns the message for the pattern that a refusal quotes. In a size, hack/crd gives each rule
// the entry of allOf with the same index.
func patternMessage(node schema.Structural, refusal string) string {
	for i, part := range node.ValueValidation.AllOf {
		if i < len(node.XValidations) && strings.HasSuffix(refusal, "'"+part.Pattern+"'") {
			return node.XValidations[i].Message
		}
	}
	return acceptedForm(node)
}
