#!/bin/bash
# What the tests' private docker and podman engines need.
set -eu
packages=(docker.io podman runc containernetworking-plugins iptables tini catatonit uidmap busybox-static iproute2 docker-registry)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${packages[@]}"
fi
