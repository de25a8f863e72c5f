VERSION   ?= 0.0.0-dev
IMAGE     ?= localhost/cacheguard:$(VERSION)
BENCH     ?= .
ROUNDS    ?= 5
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
LDFLAGS   := -s -w -X cacheguard.dev/cacheguard/internal/version.Version=$(VERSION)

# The race detector needs cgo. Nothing else does, and the image has no C library.
export CGO_ENABLED := 0
TEST_ENV := $(if $(RACE),CGO_ENABLED=1)

.PHONY: help demo demo-down build image-programs tools test soak e2e bench lint generate dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: build image-programs ## Start a cluster with the operator, a Redis and the guard "shop"; KUBERNETES=1.30 for the oldest version
	@hack/demo.sh

demo-down: ## Remove the demo's cluster
	@hack/cluster.sh down

build: ## Build manager, cacheguard, kubectl-cacheguard and mall into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...
	ln -sf cacheguard bin/kubectl-cacheguard
	ln -sf cacheguard bin/kubectl_complete-cacheguard

image-programs:
	GOOS=linux go build -ldflags '$(LDFLAGS)' -o bin/image/ ./cmd/manager ./cmd/mall

tools: ## Fetch the servers that the tests start into bin/tools
	@hack/tools.sh envtest envtest-oldest redis-8 redis-7 redis-6 valkey postgres haproxy nutcracker pgbouncer promtool jq chromium

# make lint runs go vet, which would here go through every dependency again.
test: tools ## Run every test that needs no cluster node; RACE=1 adds the race detector
	$(TEST_ENV) go test $(if $(RACE),-race) -vet=off -count=1 -timeout 30m ./...

DURATION ?= 10m
SEED     ?= $(shell date +%s)
soak: ## Inject faults for DURATION, and check what users saw; SEED=... replays a run
	@hack/tools.sh envtest redis-8 postgres
	go test -count=1 -timeout 0 -parallel 2 ./test/faults -run TestFaults -v -seed $(SEED) -duration $(DURATION)

e2e: ## Start the demo, test it with kubectl and HTTP, and remove it; takes KUBERNETES too
	@hack/cluster.sh absent
	@hack/tools.sh helm
	@trap 'hack/cluster.sh down' EXIT; $(MAKE) demo && go test -tags e2e -count=1 -timeout 40m ./test/e2e -v -ginkgo.v

bench: build ## Measure against the peers, on Linux; BENCH=pattern selects benchmarks by name
	@hack/tools.sh envtest redis-8 valkey postgres prometheus-redis-exporter wrk
	go test -C hack/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h ./... -rounds $(ROUNDS)

lint: ## Run the linters, and check that generated files are up to date
	hack/generated.sh
	hack/lint.sh

generate: ## Write the CRD, RBAC, manifests and reference page from their sources
	hack/generate.sh

dist: image-programs ## Write the installer, chart, image and CLI archives into dist/
	VERSION='$(VERSION)' IMAGE='$(IMAGE)' LDFLAGS='$(LDFLAGS)' PLATFORMS='$(PLATFORMS)' hack/dist.sh
