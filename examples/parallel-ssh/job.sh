#!/bin/sh
# One patch on one host: seeds the workspace, verifies, and prints the evidence.
set -eu

cd "$(dirname "$0")"
workspace=${XDG_DATA_HOME:-$HOME/.local/share}/sb/parallel-ssh
sb-seed ensure seed.json --root "$workspace" >/dev/null
ln -s "$workspace" ../ws

status=0
answer=$(sb-verify run --checks checks.json patch.json) || status=$?
# A pass, a failure and bad input would be the same on any host.
[ "$status" -le 2 ] || exit "$status"
printf '%s\n' "$answer"
