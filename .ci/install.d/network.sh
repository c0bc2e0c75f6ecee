#!/bin/bash
# What the network tests need: clients for the proxy, and pasta.
set -euo pipefail

packages=(curl iproute2 openssl passt python3-pip)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -q
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${packages[@]}"
fi

# Older versions of node's fetch cannot use a proxy.
tools=/opt/sb-test-tools
if [ ! -x "$tools/bin/node24" ]; then
    micromamba create -qy -p "$tools/node24" -c conda-forge nodejs=24
    chmod -R a+rX "$tools/node24"
    mkdir -p "$tools/bin"
    ln -sf "$tools/node24/bin/node" "$tools/bin/node24"
fi
