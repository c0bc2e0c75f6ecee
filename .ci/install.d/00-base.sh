#!/usr/bin/env bash
# The programs that the linters and most tests use, and the ordinary user that tests run as.
set -euo pipefail

packages=(curl git jq make procps python3 shellcheck tmux util-linux)
if ! dpkg-query --show --showformat '${db:Status-Status}\n' "${packages[@]}" 2>&1 | { ! grep -qvx installed; }; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi
id sb-test >/dev/null 2>&1 || useradd --create-home sb-test
mkdir -p /opt/sb-test-tools/bin
