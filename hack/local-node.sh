#!/usr/bin/env bash
# A real one-node Kubernetes (API server, kubelet, containerd, kube-proxy, DNS) for Linux machines that
# have root but no container engine. hack/cluster.sh calls it with the programs it needs on PATH.
#
#   local-node.sh up | load IMAGE.tar... | run COMMAND... | down
#
# The node lives in private network, mount and PID namespaces with no route out. Only its API server
# reaches the host, on loopback: use kubectl with $NODE_DIR/kubeconfig, and port-forward.
set -euo pipefail

hack=$(cd "$(dirname "$0")" && pwd)
export NODE_DIR=${NODE_DIR:-${hack%/*}/.demo/node} API_PORT=${API_PORT:-16443}
readonly hack NODE_IP=10.244.0.1

run() { nsenter --target "$(cat "$NODE_DIR/init.pid")" --net --mount --uts --pid --wd="$PWD" \
  env KUBECONFIG="$NODE_DIR/node.kubeconfig" "$@"; }

load() { for archive; do run ctr --namespace k8s.io images import - <"$archive" >/dev/null; done; }

retry() { for _ in $(seq 480); do "$@" >/dev/null 2>&1 && return; sleep 0.25; done; "$@"; }

print_kubeconfig() {
  cat <<END
apiVersion: v1
kind: Config
clusters: [{name: node, cluster: {server: "$1", tls-server-name: kubernetes, certificate-authority: $NODE_DIR/pki/apiserver.crt}}]
users: [{name: admin, user: {token: "$(cut -d, -f1 "$NODE_DIR/pki/tokens.csv")"}}]
contexts: [{name: node, context: {cluster: node, user: admin}}]
current-context: node
END
}

configure() {
  openssl genrsa -out pki/sa.key 2048 2>/dev/null
  echo "$(openssl rand -hex 24),admin,admin,system:masters" >pki/tokens.csv
  print_kubeconfig "https://$NODE_IP:6443" >node.kubeconfig
  print_kubeconfig "https://127.0.0.1:$API_PORT" >kubeconfig
  cat >cni/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",
  "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
  # restrict_oom_score_adj and KubeletInUserNamespace let the node run without CAP_SYS_RESOURCE.
  cat >containerd.toml <<END
version = 2
root = "$NODE_DIR/containerd"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  restrict_oom_score_adj = true
  cni = {bin_dir = "/usr/lib/cni", conf_dir = "$NODE_DIR/cni"}
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
featureGates: {KubeletInUserNamespace: true}
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
END
  printf '.:53 {\n bind %s\n kubernetes cluster.local {\n  kubeconfig %s node\n }\n}\n' \
    "$NODE_IP" "$NODE_DIR/node.kubeconfig" >Corefile
}

# init is process 1 of the node: ending it ends every daemon and pod.
init() {
  cd "$NODE_DIR"
  hostname node
  mount --make-rprivate / && mount --make-rshared /
  mount -t tmpfs tmpfs /run
  mount --bind varlog /var/log
  mount --bind varlib /var/lib
  # The kubelet rewrites these host-wide settings unless it finds its own values there.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    stand_in=$(mktemp /run/sysctl.XXXX)
    echo "${setting#*=}" >"$stand_in"
    mount --bind "$stand_in" "/proc/sys/${setting%=*}"
  done
  ip link set lo up
  ip link add cni0 type bridge
  ip address add "$NODE_IP/24" dev cni0
  ip link set cni0 up
  ip route add default dev cni0

  export KUBECONFIG=$NODE_DIR/node.kubeconfig
  start() { "$@" >"log/$1" 2>&1 & }
  start etcd --data-dir etcd --unsafe-no-fsync
  start containerd --config containerd.toml
  start socat UNIX-LISTEN:api.sock,fork "TCP:$NODE_IP:6443"
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir pki \
    --token-auth-file pki/tokens.csv --authorization-mode RBAC \
    --service-account-key-file pki/sa.key --service-account-signing-key-file pki/sa.key \
    --service-account-issuer https://kubernetes.default.svc \
    --service-cluster-ip-range 10.96.0.0/24 --advertise-address "$NODE_IP" \
    --kubelet-preferred-address-types InternalIP
  retry kubectl get --raw /readyz
  start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
    --service-account-private-key-file pki/sa.key --root-ca-file pki/apiserver.crt
  start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false
  start kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --cert-dir pki --node-ip "$NODE_IP"
  start kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr 10.244.0.0/24 --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 \
    --conntrack-tcp-timeout-close-wait 0
  start coredns -conf Corefile
  wait
}

# volumes stands in for a provisioner: a default class with a few ready volumes.
volumes() {
  printf -- '---\n%s\n' '{apiVersion: storage.k8s.io/v1, kind: StorageClass,
    provisioner: kubernetes.io/no-provisioner,
    metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}'
  for n in $(seq 32); do
    install -d -m 0777 "volumes/$n"
    printf -- '---\n%s\n' "{apiVersion: v1, kind: PersistentVolume, metadata: {name: volume-$n},
      spec: {storageClassName: standard, capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce],
        hostPath: {path: $NODE_DIR/volumes/$n}}}"
  done
}

up() {
  alive init && alive forward && return
  down
  mkdir -m 0700 "$NODE_DIR"
  cd "$NODE_DIR"
  mkdir pki cni log varlog varlib
  configure
  setsid unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$hack/local-node.sh" init \
    </dev/null >log/init 2>&1 &
  retry pgrep --parent $!
  pgrep --parent $! >init.pid
  setsid socat "TCP-LISTEN:$API_PORT,bind=127.0.0.1,fork,reuseaddr" UNIX-CONNECT:api.sock \
    </dev/null >log/forward 2>&1 &
  echo $! >forward.pid
  export KUBECONFIG=$NODE_DIR/kubeconfig
  retry kubectl wait node/node --for condition=Ready
  "$hack/stand-in.sh" localhost/pause:1 pause.tar
  load pause.tar
  volumes | kubectl apply --filename - >/dev/null
  retry kubectl get serviceaccount default
}

# alive NAME checks that NAME.pid is still this node's process: after a reboot the id may be another's.
alive() {
  [[ -s $NODE_DIR/$1.pid ]] && grep -qszxF "NODE_DIR=$NODE_DIR" "/proc/$(<"$NODE_DIR/$1.pid")/environ"
}

down() {
  local init
  if alive forward; then kill -KILL "$(<"$NODE_DIR/forward.pid")"; fi
  if alive init; then
    init=$(<"$NODE_DIR/init.pid")
    kill -KILL "$init"
    retry test ! -d "/proc/$init"
    find /sys/fs/cgroup -depth -type d -path '*/kubepods*' -delete 2>/dev/null || true
  fi
  rm -rf "$NODE_DIR"
}

case ${1:-} in
  up | load | run | down | init) "$@" ;;
  *) sed -n '2,8s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
