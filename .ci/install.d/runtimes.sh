#!/bin/bash
# bubblewrap and runsc, and beside the system's bubblewrap the oldest one that sb supports.
set -eu
packages=(bubblewrap runsc busybox-static)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${packages[@]}"
fi

tools=/opt/sb-test-tools
if [ ! -x "$tools/bin/bwrap-0.8" ]; then
  version=$(apt-cache madison bubblewrap | awk '$3 ~ /^0\.8\./ { print $3; exit }')
  download=$(mktemp -d)
  trap 'rm -rf "$download"' EXIT
  chmod 777 "$download"
  (cd "$download" && apt-get download "bubblewrap=${version:?apt offers no bubblewrap 0.8}")
  mkdir -p "$tools/bin"
  dpkg-deb --extract "$download"/*.deb "$tools/bubblewrap-0.8"
  ln -sf "$tools/bubblewrap-0.8/usr/bin/bwrap" "$tools/bin/bwrap-0.8"
fi
