#!/usr/bin/env bash
# Remakes released-budget/, the files that the released CLI keeps after it has unlinked 3 keys and repaired 4 TTLs.
# Usage: record-budget.sh RELEASED_CACHEGUARD_PROGRAM
set -euo pipefail

program=$(realpath "$1")
cd "$(dirname "$0")"
PATH=$PWD/../../../bin/tools/redis-8/bin:$PATH
port=19379
work=$(mktemp -d)
redis-server --bind 127.0.0.1 --port $port --save '' --dir "$work" --unixsocket "$work/redis.sock" >/dev/null &
server=$!
trap 'kill $server; rm -r "$work"' EXIT
until [ -S "$work/redis.sock" ]; do
  kill -0 $server # It ends if the port is taken.
  sleep 0.1
done

redis-cli -s "$work/redis.sock" eval "for i = 1, 3 do redis.call('SETRANGE', 'big:' .. i, 2000, 'x') end
  for i = 1, 4 do redis.call('SET', 'small:' .. i, 'x') end" 0 >/dev/null
XDG_STATE_HOME=$work "$program" scan --enforce -f - >/dev/null <<YAML
apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata: {name: shop}
spec:
  redis: {addresses: ["127.0.0.1:$port"]}
  prefixes:
    - {prefix: "big:", bigKey: {maxStringSize: 1Ki, action: Unlink}}
    - {prefix: "small:", ttl: {base: 10m, action: Repair}}
YAML
rm -rf released-budget
mkdir released-budget
cp "$work"/cacheguard/*.json released-budget
