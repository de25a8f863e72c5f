#!/usr/bin/env bash
# The demo's cluster: kind where Docker or Podman answers, else hack/local-node.sh. Nothing else in the
# project knows which. Its kubeconfig is .demo/kubeconfig; the user's own is never read or written.
#
#   cluster.sh up | down
#   cluster.sh load ARCHIVE   makes a built image available to pods
#   cluster.sh public IMAGE   makes a public image available to pods
#   cluster.sh engine         prints docker, podman or nothing
set -euo pipefail

hack=$(cd "$(dirname "$0")" && pwd)
readonly hack name=cacheguard state=${hack%/*}/.demo tools=${hack%/*}/bin/tools
export KUBECONFIG=$state/kubeconfig PATH=$tools/kind/bin:$tools/envtest/bin:$tools/node/bin:$PATH

engine() {
  local program
  for program in docker podman; do
    if "$program" info >/dev/null 2>&1; then echo "$program" && return; fi
  done
}

kind_up() {
  "$hack/tools.sh" kind
  if kind get clusters 2>/dev/null | grep -qx "$name"; then
    kind export kubeconfig --name "$name"
  else
    kind create cluster --name "$name" --wait 3m
  fi
}
kind_load() { kind load image-archive --name "$name" "$1"; }
kind_public() { :; } # The node pulls it.
kind_down() { kind delete cluster --name "$name"; }

node_up() {
  echo "No container engine answers, so the cluster is one local node in namespaces of its own." >&2
  "$hack/tools.sh" envtest node containers buildah
  "$hack/local-node.sh" up
  install -m 0600 "$state/node/kubeconfig" "$KUBECONFIG"
}
node_load() { "$hack/local-node.sh" load "$1"; }
node_public() {
  local archive=$state/node/${1//[^a-z0-9]/-}.tar
  [[ -f $archive ]] || "$hack/stand-in.sh" "$1" "$archive"
  node_load "$archive"
}
node_down() { "$hack/local-node.sh" down; }

# choose records the kind of cluster, so that an engine which starts later does not orphan a local node.
choose() {
  local found
  found=$(engine)
  if [[ -z $found && ($EUID != 0 || $(uname) != Linux) ]]; then
    echo "The demo needs a cluster. Start Docker or Podman for kind, or run as root on Debian for a local node." >&2
    exit 1
  fi
  mkdir -p "$state"
  echo "${found:-node}" >"$state/provider"
}

# provider VERB ARG... runs kind_VERB or node_VERB.
provider() {
  local chosen
  chosen=$(<"$state/provider")
  if [[ $chosen == node ]]; then "node_$1" "${@:2}"; else KIND_EXPERIMENTAL_PROVIDER=$chosen "kind_$1" "${@:2}"; fi
}

case ${1:-} in
  engine) engine ;;
  up)
    [[ -f $state/provider ]] || choose
    provider up
    ;;
  load | public) provider "$@" ;;
  down)
    if [[ -f $state/provider ]]; then provider down; fi
    rm -rf "$state"
    ;;
  *) sed -n '2,8s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
