version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, ginkgolinter, gocritic, misspell, nilerr, revive, rowserrcheck, unconvert, unparam]
  settings:
    forbidigo:
      analyze-types: true
      forbid: [{pattern: '^(time\.(Now|Since|Until|After|AfterFunc|NewTimer|Sleep)|v1\.Now)$', msg: use the injected clock}]
    depguard: # Imports point one way: see docs/architecture.md.
      rules:
        api:
          files: ["**/api/**", "!$test"]
          deny: [{pkg: cacheguard.dev/cacheguard/internal}, {pkg: cacheguard.dev/cacheguard/controllers}, {pkg: cacheguard.dev/cacheguard/workload}]
        scan:
          files: ["**/internal/keyspace/**", "**/internal/redisconn/**", "!$test"]
          deny: [{pkg: k8s.io/client-go}, {pkg: sigs.k8s.io/controller-runtime}, {pkg: cacheguard.dev/cacheguard/internal/cli}, {pkg: cacheguard.dev/cacheguard/internal/scanpolicy}, {pkg: cacheguard.dev/cacheguard/workload}]
        only-the-executor-acts:
          files: ["$all", "!**/internal/keyspace/executor/**"]
          deny: [{pkg: cacheguard.dev/cacheguard/internal/keyspace/action, desc: every change goes through the executor}]
        judging-is-pure:
          files: ["**/internal/keyspace/match/**", "**/internal/keyspace/facts/**", "**/internal/keyspace/finding/**", "**/internal/keyspace/check/**", "!$test"]
          deny:
            - {pkg: github.com/redis/go-redis}
            - {pkg: cacheguard.dev/cacheguard/internal/redisconn}
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/server}
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/source}
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/executor}
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/report}
        sources-only-measure:
          files: ["**/internal/keyspace/source/**", "**/internal/keyspace/server/**", "!$test"]
          deny:
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/finding}
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/check}
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/executor}
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/report}
        the-executor-follows-findings:
          files: ["**/internal/keyspace/executor/**", "**/internal/keyspace/action/**", "!$test"]
          deny:
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/source}
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/check}
            - {pkg: cacheguard.dev/cacheguard/internal/keyspace/report}
        below-the-operator:
          files: ["**/internal/**", "**/workload/**", "!$test"]
          deny: [{pkg: cacheguard.dev/cacheguard/controllers}]
        packages:
          files: ["**/workload/**", "!**/workload/mall/**", "!**/workload/policy/**", "!$test"]
          deny: [{pkg: k8s.io}, {pkg: sigs.k8s.io}, {pkg: cacheguard.dev/cacheguard/api}, {pkg: cacheguard.dev/cacheguard/internal}, {pkg: cacheguard.dev/cacheguard/workload/mall}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '_test\.go$', linters: [revive], text: dot-imports}
      - {path-except: '^(internal/keyspace|controllers)/', linters: [forbidigo]}
      # The pace and the MONITOR sample measure real time.
      - {path: '_test\.go$|^internal/keyspace/(server|source/traffic)/', linters: [forbidigo]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cacheguard.dev/cacheguard]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
