#!/usr/bin/env bash
# Rewrites test/fixture/clients/testdata with the keys that real libraries write. Tests need only the result.
#
#   record.sh [FIXTURE...]
#
# It needs "hack/tools.sh redis-8", Node.js 26, and Debian's iproute2, python3-celery, python3-rq, python3-django-redis,
# python3-flask-session, ruby-sidekiq and ruby-redis-namespace.
#
# Each writer leaves jobs that are completed, failed, delayed and waiting. Its last job ends the process,
# so that job stays in progress.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
readonly here root

if [[ ${1:-} != --isolated ]]; then
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cp "$here"/{*.py,*.rb,*.js,package.json} "$work"
  go build -C "$here" -o "$work" ./asynq ./dump
  cd "$work"
  npm install --silent --ignore-scripts
  # Workers store their host's name. In namespaces of their own they have a neutral one, see no other Redis,
  # and end with this script.
  unshare --map-root-user --uts --net --pid --fork --mount-proc "$here/record.sh" --isolated "$@"
  exit
fi
shift

hostname worker
ip link set lo up
export PATH=$root/bin/tools/redis-8/bin:$PATH REDIS_PORT=16379
redis-server --port "$REDIS_PORT" --save "" >/dev/null &
timeout 60 sh -c "until redis-cli -p $REDIS_PORT ping >/dev/null 2>&1; do sleep 0.1; done"

write() {
  case $1 in
    celery | celery-prefixed | rq | django | flask) timeout 60 /usr/bin/python3 -c "import python_clients; python_clients.write('$1')" ;;
    sidekiq) timeout 60 sidekiq --require ./sidekiq_client.rb --concurrency 1 --queue served ;;
    sidekiq-namespaced) NAMESPACE=shop write sidekiq ;;
    bullmq | bullmq-prefixed | bull | express) timeout 60 node node_clients.js "$1" ;;
    asynq) timeout 60 ./asynq ;;
    *) echo "record.sh: no fixture is named $1" >&2 && return 2 ;;
  esac
}

(($#)) || set -- celery celery-prefixed rq django flask sidekiq sidekiq-namespaced bullmq bullmq-prefixed bull express asynq
for fixture; do
  redis-cli -p "$REDIS_PORT" flushall >/dev/null
  write "$fixture"
  ./dump >"$root/test/fixture/clients/testdata/$fixture.txt"
done
