#!/usr/bin/env bash
# Builds a stand-in for a public image, for the local node, which can pull none. Like an Alpine image it
# has BusyBox, and the real server from bin/tools.
#
#   stand-in.sh IMAGE ARCHIVE
set -euo pipefail

hack=$(cd "$(dirname "$0")" && pwd)
readonly hack image=$1 archive=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

# add TOOL PATH... copies parts of a tool, and the libraries that they load, to the same paths in the image:
# conda builds PostgreSQL for one path.
add() {
  local prefix=${hack%/*}/bin/tools/$1 part library
  "$hack/tools.sh" "$1"
  shift
  for part; do
    cp --recursive --dereference --parents "$prefix/$part" "$root"
    [[ $part == bin/* ]] && ln -s "$prefix/$part" "$root/$part"
    [[ -f $prefix/$part ]] || continue
    for library in $(ldd "$prefix/$part" | grep -o '/[^ ]*'); do
      install -D "$library" "$root$(realpath --no-symlinks "$library")"
    done
  done
}

mkdir -p "$root"/{bin,etc}
cp "$(command -v busybox)" "$root/bin/"
for applet in $(busybox --list); do [[ $applet == busybox ]] || ln -s busybox "$root/bin/$applet"; done
case $image in
  */pause:*) ;;
  redis:*) add redis-8 bin/redis-server bin/redis-cli ;;
  postgres:*)
    add postgres bin/postgres bin/initdb bin/pg_isready lib/{plpgsql,dict_snowball}.so share
    echo 'postgres:x:70:70::/tmp:/bin/sh' >"$root/etc/passwd"
    ;;
  *) echo "stand-in.sh: there is no stand-in for $image" >&2 && exit 2 ;;
esac
chmod -R a+rX "$root"
printf '%s\n' 'FROM scratch' 'COPY root /' 'ENV PATH=/bin' 'USER 65535' 'CMD ["sleep", "2147483647"]' >"$work/Dockerfile"
BUILDER=buildah "$hack/image.sh" "$work/Dockerfile" "$work" "$image" "$archive"
