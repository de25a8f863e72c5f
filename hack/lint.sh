#!/usr/bin/env bash
# Runs every linter. It changes no file of the checkout.
set -euo pipefail

cd "$(dirname "$0")/.."
hack/tools.sh lint golangci-lint helm ruff rubocop
export PATH=$PATH:$PWD/bin/tools/helm/bin
# Cached findings name the checkout that produced them, so checkouts cannot share them.
export GOLANGCI_LINT_CACHE=$PWD/bin/lint-cache
readonly linters=$PWD/bin/tools/lint/bin golangci_lint=$PWD/bin/tools/golangci-lint/bin/golangci-lint

git ls-files '*go.mod' | while read -r module; do
  (
    cd "$(dirname "$module")"
    go mod tidy -diff
    go vet -tags e2e ./...
    "$golangci_lint" run
  )
done
"$linters/shellcheck" hack/*.sh hack/clients/*.sh test/demo/testdata/* .ci/run
"$linters/actionlint" -shellcheck "$linters/shellcheck"
git ls-files -z '*.js' '*.css' | xargs -0 "$linters/biome" lint --error-on-warnings
git ls-files -z '*.py' | xargs -0 bin/tools/ruff/bin/ruff check --quiet --no-cache --extend-select ANN
git ls-files -z '*.py' | xargs -0 bin/tools/ruff/bin/ruff format --quiet --no-cache --diff
git ls-files -z '*.rb' | xargs -0 rubocop --cache false --disable-pending-cops --format quiet
helm lint --quiet --strict config/chart
