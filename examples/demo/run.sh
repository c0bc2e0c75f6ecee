#!/bin/sh
# The whole pipeline on the sample monorepo beside this script, in a directory that is then removed.
# It needs only git and the sb tools, and fails if any step turns out otherwise than it says.
set -eu
sample=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export SB_STATE_DIR="$scratch/state" SB_CACHE_DIR="$scratch/cache"

say() { printf '\n== %s\n' "$*"; }
show() { printf '$ %s\n' "$*" && "$@"; }
fails() { if "$@"; then echo "this should have failed" >&2 && exit 1; fi; }
agent() { show sb-envelope run --quiet ws/task packages/cart -- "$@"; }
verify() {
    echo '$ sb-envelope patch ws/task packages/cart | sb-verify run --checks checks.json - >evidence.json'
    status=0
    sb-envelope patch ws/task packages/cart | sb-verify run --checks checks.json - >evidence.json || status=$?
    grep -o '"outputPreview":"[^"]\{1,\}"' evidence.json
    grep -o '"outcome":"[a-z_]*"' evidence.json | head -n 1
    test "$status" = "$1"
}

cp -R "$sample/shop" "$sample/checks.json" .
git init -q shop
git -C shop add .
git -C shop -c user.name=demo -c user.email=demo@example.org -c commit.gpgSign=false commit -q -m 'Open the shop'
printf '{"name": "demo", "repositories": [{"name": "shop", "url": "%s"}]}\n' "$scratch/shop" >seed.json

say 'Make the repository present, and give the agent a worktree'
show sb-seed ensure seed.json --root ws --allow-local
show git -C ws/shop worktree add -q ../task
for tree in shop task; do
    (cd "ws/$tree/packages/money" && sh build.sh)
done

say 'The agent works on packages/cart. Of packages/money it sees only what is published'
agent find packages/money -type f
fails agent cat packages/money/src/format.sh
fails agent git show HEAD:packages/money/src/format.sh

say 'It can write nothing but its own package'
fails agent touch packages/money/backdoor

say 'A wrong fix fails'
agent sed -i 's/1 + /1 - /' packages/cart/src/total.sh
verify 1

say 'The right one passes'
agent sed -i 's/1 - /1 * /' packages/cart/src/total.sh
verify 0
