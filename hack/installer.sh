#!/usr/bin/env bash
# Prints the one-file installer for an image.
#
#   installer.sh IMAGE
set -euo pipefail

cd "$(dirname "$0")/.."
hack/tools.sh kubectl
bin/tools/kubectl/bin/kubectl kustomize config/default | sed "s|image: localhost/cacheguard:dev|image: $1|"
