#!/usr/bin/env bash
# Writes a release into dist/. `make dist` sets the variables and builds the image's programs first.
set -euo pipefail

cd "$(dirname "$0")/.."
hack/tools.sh helm
: "${VERSION:?}" "${IMAGE:?}" "${LDFLAGS:?}" "${PLATFORMS:?}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist

hack/installer.sh "$IMAGE" >dist/install.yaml
hack/image.sh Dockerfile bin/image "$IMAGE" dist/cacheguard-image.tar

cp -R config/chart "$work/chart"
sed "s|^image: .*|image: $IMAGE|" config/chart/values.yaml >"$work/chart/values.yaml"
bin/tools/helm/bin/helm package "$work/chart" --version "$VERSION" --app-version "$VERSION" --destination dist

cp LICENSE "$work/"
ln -s cacheguard "$work/kubectl-cacheguard"
ln -s cacheguard "$work/kubectl_complete-cacheguard"
for platform in $PLATFORMS; do
  GOOS=${platform%/*} GOARCH=${platform#*/} go build -ldflags "$LDFLAGS" -o "$work/cacheguard" ./cmd/cacheguard
  tar -czf "dist/cacheguard-$VERSION-${platform/\//-}.tar.gz" -C "$work" cacheguard kubectl-cacheguard kubectl_complete-cacheguard LICENSE
done

(cd dist && shasum -a 256 -- * >"$work/SHA256SUMS")
mv "$work/SHA256SUMS" dist/
ls dist
