#!/usr/bin/env bash
# Fetches pinned tools into bin/tools/NAME/bin. A tool that is already there costs nothing.
#
#   tools.sh NAME...
#
# Programs come from conda-forge through micromamba. Without micromamba, the API server comes from
# setup-envtest and other programs from PATH. Chromium, RuboCop and the container tools are
# Debian's: those are installed on the machine, if they are missing and this runs as root.
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/bin/tools
# The tests run on two versions of Kubernetes: the current one, and the oldest that the chart admits.
readonly tools kubernetes=1.34.3 oldest_kubernetes=1.30.3

# pin NAME prints where the tool comes from, the programs it gives, and its packages. Each Redis has
# a folder of its own because they all use the same program names.
pin() {
  case $1 in
    envtest) echo "conda kube-apiserver,etcd,kubectl kubernetes-server=$kubernetes kubernetes-client=$kubernetes etcd=3.4.16" ;;
    envtest-oldest) echo "conda kube-apiserver,etcd,kubectl kubernetes-server=$oldest_kubernetes kubernetes-client=$oldest_kubernetes etcd=3.4.16" ;;
    kubectl) echo "conda kubectl kubernetes-client=$kubernetes" ;;
    node) echo "conda kubelet,kube-proxy,coredns kubernetes-node=$kubernetes coredns=1.8.4" ;;
    node-oldest) echo "conda kubelet,kube-proxy,coredns kubernetes-node=$oldest_kubernetes coredns=1.8.4" ;;
    redis-8) echo "conda redis-server,redis-cli redis-server=8.8.0" ;;
    redis-7) echo "conda redis-server redis-server=7.4.7" ;;
    redis-6) echo "conda redis-server redis-server=6.2.6" ;;
    valkey) echo "conda valkey-server valkey-server=9.1.0" ;;
    postgres) echo "conda postgres,initdb,pg_isready postgresql=18.6" ;;
    jq) echo "conda jq jq=1.8" ;;
    helm) echo "conda helm kubernetes-helm=4.2.0" ;;
    lint) echo "conda shellcheck,actionlint,biome shellcheck=0.11.0 actionlint=1.7.12 biome=2.4.10" ;;
    # It refuses code for a later Go than built it, so it is built here.
    golangci-lint) echo "go golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0" ;;
    ruff) echo "conda ruff ruff=0.16.9" ;;
    rubocop) echo "debian rubocop rubocop" ;;
    controller-gen) echo "go controller-gen sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0" ;;
    kind) echo "go kind sigs.k8s.io/kind@v0.33.0" ;;
    chromium) echo "debian chromium chromium fonts-dejavu-core" ;;
    promtool) echo "deb promtool prometheus" ;;
    prometheus-redis-exporter | haproxy | nutcracker | pgbouncer) echo "deb $1 $1" ;;
    buildah) echo "debian buildah buildah" ;;
    wrk) echo "debian wrk wrk" ;;
    containers) echo "debian containerd,ctr,runc,/usr/lib/cni/bridge,iptables,ip,conntrack,socat,busybox,openssl,pgrep containerd runc containernetworking-plugins iptables iproute2 conntrack socat busybox-static openssl procps" ;;
    *) echo "tools.sh: no tool is named $1" >&2 && return 2 ;;
  esac
}

# unavailable NAME REASON fails, unless only some specs need the tool. Those then show as skipped, with
# the reason, which CI does not allow.
unavailable() {
  echo "tools.sh: $2" >&2
  [[ -z ${CI:-} && $1 =~ ^(redis-[67]|valkey|postgres|promtool|jq|haproxy|nutcracker|pgbouncer)$ ]] || exit 1
  echo "tools.sh: the specs that need $1 will be SKIPPED" >&2
  mkdir -p "$tools/$1"
  echo "$2" >"$tools/$1/missing"
}

# setup_envtest VERSION fetches an API server of the same minor version, and prints its folder.
setup_envtest() {
  go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 use "${1%.*}.x" --bin-dir "$tools/setup-envtest" -p path
}

# link NAME PROGRAMS takes the tool's programs from elsewhere on this machine.
link() {
  local name=$1 search=$PATH program found
  mkdir -p "$tools/$name/bin"
  case $name in
    envtest) search=$(setup_envtest "$kubernetes") ;;
    envtest-oldest) search=$(setup_envtest "$oldest_kubernetes") ;;
    redis-[67] | node-oldest)
      unavailable "$name" "$name needs micromamba, which installs several versions side by side"
      return
      ;;
  esac
  for program in ${2//,/ }; do
    if ! found=$(PATH=$search command -v "$program"); then
      unavailable "$name" "$program is not on PATH: install it, or see CONTRIBUTING.md for how to have it fetched"
      return
    fi
    ln -s "$found" "$tools/$name/bin/$program"
  done
}

can_use_apt() { ((EUID == 0)) && command -v apt-get >/dev/null; }

# unpack_debian NAME PACKAGE takes one program out of a package that would start a server if installed.
# The libraries that it needs are installed on the machine.
unpack_debian() (
  mkdir -p "$tools/$1/bin"
  cd "$tools/$1"
  apt-get update -qq
  apt-get download -qq -o APT::Sandbox::User=root "$2"
  dpkg-deb --field ./*.deb Depends | grep -oE '\blib[^ ,]+' | xargs -r apt-get install -qq --no-install-recommends --no-upgrade >/dev/null
  dpkg-deb --fsys-tarfile ./*.deb | tar --extract --directory bin --strip-components 3 --wildcards "./usr/*bin/$1"
  rm ./*.deb
)

# install_debian PROGRAMS PACKAGE... installs the packages unless all the programs are there.
install_debian() {
  local program programs=$1
  shift
  for program in ${programs//,/ }; do
    command -v "$program" >/dev/null && continue
    [[ $program == chromium ]] && command -v chromium-browser google-chrome >/dev/null && continue
    if ! can_use_apt; then
      echo "tools.sh: $program is not on PATH. On Debian: sudo apt-get install $*" >&2
      exit 1
    fi
    echo "Installing Debian's $* on this machine" >&2
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
    return
  done
}

fetch() {
  local name=$1 wanted fields
  wanted=$(pin "$name")
  read -ra fields <<<"$wanted"
  local source=${fields[0]} programs=${fields[1]} packages=("${fields[@]:2}")
  if [[ $source == debian ]]; then
    install_debian "$programs" "${packages[@]}"
    return
  fi
  # The path is part of the pin because conda's programs do not survive a move.
  wanted+=" $tools"
  [[ -f $tools/$name/pin && $(<"$tools/$name/pin") == "$wanted" ]] && return
  rm -rf "${tools:?}/$name"
  if { [[ $source == conda ]] && ! command -v micromamba; } >/dev/null ||
    { [[ $source == deb ]] && { command -v "$name" || ! can_use_apt; }; } >/dev/null; then
    link "$name" "$programs"
    return
  fi
  echo "Fetching ${packages[*]} into bin/tools/$name" >&2
  case $source in
    go) GOBIN=$tools/$name/bin go install "${packages[@]}" ;;
    deb) unpack_debian "$name" "${packages[@]}" ;;
    conda) micromamba create --quiet --yes --prefix "$tools/$name" --override-channels --channel conda-forge "${packages[@]}" >&2 ;;
  esac
  echo "$wanted" >"$tools/$name/pin"
}

mkdir -p "$tools"
for name; do fetch "$name"; done
