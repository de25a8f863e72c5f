#!/usr/bin/env bash
# Builds an image into an archive that docker load, kind and containerd all read. BUILDER is docker,
# podman or buildah; by default, the engine that answers, else buildah, which needs none.
#
#   image.sh DOCKERFILE CONTEXT IMAGE ARCHIVE
set -euo pipefail

hack=$(cd "$(dirname "$0")" && pwd)
readonly hack dockerfile=$1 context=$2 image=$3 archive=$4
builder=${BUILDER:-$("$hack/cluster.sh" engine)}

rm -f "$archive"
if [[ ${builder:-buildah} == buildah ]]; then
  "$hack/tools.sh" buildah
  storage=$(mktemp -d)
  trap 'rm -rf "$storage"' EXIT
  buildah --root "$storage" --storage-driver vfs build --quiet --isolation chroot \
    --file "$dockerfile" --tag "docker-archive:$archive:$image" "$context" >/dev/null
else
  "$builder" build --quiet --file "$dockerfile" --tag "$image" "$context" >/dev/null
  "$builder" save --output "$archive" "$image"
fi
