#!/bin/sh
# usage: alone.sh BINARIES
# Has each tool do its main job, in the current directory, from a directory that holds no other.
set -eu
binaries=$1

alone() {
    tool=$1
    shift
    if command -v "$tool"; then echo "$tool is on PATH, so the others would not be alone" >&2 && exit 1; fi
    mkdir "only-$tool"
    cp "$binaries/$tool" "only-$tool"
    "only-$tool/$tool" "$@"
}

git init -q origin
mkdir origin/part
echo old >origin/part/file
git -C origin add .
git -C origin -c user.name=test -c user.email=test@example.org commit -q -m 'Add a file'

printf '{"name": "one", "repositories": [{"name": "app", "url": "%s"}]}' "$PWD/origin" >seed.json
alone sb-seed ensure seed.json --root ws --allow-local
git -C ws/app worktree add -q ../task

alone sb-envelope run ws/task part -- sed -i s/old/new/ part/file
git -C ws/task diff >change.diff

echo '{"checks": [{"kind": "command", "argv": ["grep", "new", "part/file"]}]}' >checks.json
alone sb-verify run --checks checks.json --repo ws/app --base HEAD --patch change.diff

(mkdir job && cd job && alone sb-runtime exec -- touch made && ls made)
