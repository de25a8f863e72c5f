#!/usr/bin/env bash
# Brings up the cluster, the operator, a Redis and the guard "shop". `make demo` builds the programs first.
set -euo pipefail

cd "$(dirname "$0")/.."
hack/tools.sh kubectl
export KUBECONFIG=$PWD/.demo/kubeconfig PATH=$PWD/bin/tools/kubectl/bin:$PATH

hack/cluster.sh up

# The tag follows the content, so a second run restarts pods only if the programs changed.
image=localhost/cacheguard:demo-$(cat Dockerfile bin/image/* | cksum | cut -d' ' -f1)
hack/image.sh Dockerfile bin/image "$image" .demo/cacheguard.tar
hack/cluster.sh load .demo/cacheguard.tar
hack/cluster.sh public "$(sed -n 's/^ *image: //p' config/demo/redis.yaml)"

hack/installer.sh "$image" >.demo/install.yaml
kubectl apply --filename .demo/install.yaml
kubectl wait --for=condition=Established crd/cacheguards.cacheguard.dev --timeout=1m
kubectl apply --filename config/demo/namespace.yaml
kubectl config set-context --current --namespace=demo >/dev/null
kubectl apply --filename config/demo/redis.yaml
kubectl rollout status deployment/cacheguard-manager --namespace cacheguard-system --timeout=3m
kubectl rollout status deployment/redis --timeout=3m
kubectl apply --filename config/samples/shop.yaml
if ! kubectl wait --for=condition=Ready cg/shop --timeout=3m; then
  kubectl describe cg/shop >&2
  exit 1
fi

cat <<END

CacheGuard is running. Point this shell at it:

  export KUBECONFIG=$KUBECONFIG PATH=$PWD/bin:$PWD/bin/tools/kubectl/bin:\$PATH

See the guard:

  kubectl get cg
  kubectl cacheguard status shop

Reach the mall, and its lab at http://localhost:8080:

  kubectl port-forward service/shop-mall 8080:80 &
  curl localhost:8080/api/products/1001

Write a big key, and watch the next scan unlink it:

  kubectl exec deploy/redis -- redis-cli EVAL "for i=1,20000 do redis.call('HSET',KEYS[1],i,i) end" 1 mall:big:hash
  kubectl get cg --watch

Remove it all with: make demo-down
END
