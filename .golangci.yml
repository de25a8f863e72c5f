version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, ginkgolinter, gocritic, misspell, nilerr, revive, rowserrcheck, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '_test\.go$', linters: [revive], text: dot-imports}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cacheguard.dev/cacheguard]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
