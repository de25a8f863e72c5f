// Package crd holds the generated CustomResourceDefinition, for programs that read manifests without an
// API server.
package crd

import _ "embed"

// YAML is the CustomResourceDefinition of CacheGuard.
//
//go:embed cacheguard.dev_cacheguards.yaml
var YAML []byte
