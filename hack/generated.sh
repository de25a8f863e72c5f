#!/usr/bin/env bash
# Checks that generated files are up to date.
set -euo pipefail

cd "$(dirname "$0")/.."
checksums() { git ls-files -z --cached --others --exclude-standard | xargs -0 cksum; }
before=$(checksums)
hack/generate.sh
if ! diff <(echo "$before") <(checksums); then
  echo "Generated files were out of date. They are rewritten now: commit them." >&2
  exit 1
fi
