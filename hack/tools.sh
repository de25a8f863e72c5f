#!/usr/bin/env bash
# Fetches pinned tools into bin/tools/NAME/bin. A tool that is already there costs nothing.
#
#   tools.sh NAME...
#
# Programs come from conda-forge through micromamba. Without micromamba, the API server comes from
# setup-envtest and other programs from PATH.
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/bin/tools
readonly tools kubernetes=1.34.3

# pin NAME prints where the tool comes from, the programs it gives, and its packages. Each Redis has
# a folder of its own because they all use the same program names.
pin() {
  case $1 in
    envtest) echo "conda kube-apiserver,etcd,kubectl kubernetes-server=$kubernetes kubernetes-client=$kubernetes etcd=3.4.16" ;;
    node) echo "conda kubelet,kube-proxy,coredns kubernetes-node=$kubernetes coredns=1.8.4" ;;
    redis-8) echo "conda redis-server,redis-cli redis-server=8.8.0" ;;
    redis-7) echo "conda redis-server redis-server=7.4.7" ;;
    redis-6) echo "conda redis-server redis-server=6.2.6" ;;
    valkey) echo "conda valkey-server valkey-server=9.1.0" ;;
    postgres) echo "conda postgres,initdb,pg_isready postgresql=18.6" ;;
    helm) echo "conda helm kubernetes-helm=4.2.0" ;;
    promtool) echo "conda promtool prometheus=2.34.0" ;;
    lint) echo "conda golangci-lint,shellcheck,actionlint,biome golangci-lint=2.12.2 shellcheck=0.11.0 actionlint=1.7.12 biome=2.4.10" ;;
    controller-gen) echo "go controller-gen sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0" ;;
    kind) echo "go kind sigs.k8s.io/kind@v0.33.0" ;;
    *) echo "tools.sh: no tool is named $1" >&2 && return 2 ;;
  esac
}

# without_micromamba NAME PROGRAMS links the tool's programs from elsewhere on this machine.
without_micromamba() {
  local name=$1 search=$PATH program found
  case $name in
    envtest)
      search=$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 \
        use "${kubernetes%.*}.x" --bin-dir "$tools/setup-envtest" -p path)
      ;;
    redis-6 | redis-7)
      echo "tools.sh: $name needs micromamba, which installs several Redis versions side by side" >&2
      return 1
      ;;
  esac
  mkdir -p "$tools/$name/bin"
  for program in ${2//,/ }; do
    if ! found=$(PATH=$search command -v "$program"); then
      echo "tools.sh: $program is not on PATH: install it, or install micromamba and run this again" >&2
      return 1
    fi
    ln -s "$found" "$tools/$name/bin/$program"
  done
}

fetch() {
  local name=$1 wanted source programs packages
  wanted=$(pin "$name")
  [[ -f $tools/$name/pin && $(<"$tools/$name/pin") == "$wanted" ]] && return
  read -r source programs packages <<<"$wanted"
  echo "Fetching $packages into bin/tools/$name" >&2
  rm -rf "${tools:?}/$name"
  if [[ $source == go ]]; then
    GOBIN=$tools/$name/bin go install "$packages"
  elif command -v micromamba >/dev/null; then
    # shellcheck disable=SC2086 # One word for each package.
    micromamba create --quiet --yes --prefix "$tools/$name" --override-channels --channel conda-forge $packages >&2
  else
    without_micromamba "$name" "$programs"
  fi
  echo "$wanted" >"$tools/$name/pin"
}

mkdir -p "$tools"
for name; do fetch "$name"; done
