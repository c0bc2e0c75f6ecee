#!/bin/bash
# Spreads patches over ssh hosts with GNU parallel, and gathers their evidence in order.
#
#   spread.sh HOSTS MANIFEST DIR CHECKS [PARALLEL-OPTION...] < patches.jsonl > evidence.jsonl
#
# HOSTS has an sshlogin a line, MANIFEST is sb-seed's, and DIR is the repository's directory in it.
# Stdin has an sb.patch/1 document a line. The exit status is 0 if every patch got a verdict.
set -euo pipefail

if (($# < 4)); then
    echo "usage: $0 HOSTS MANIFEST DIR CHECKS [PARALLEL-OPTION...] < patches.jsonl" >&2
    exit 2
fi
hosts=$(realpath "$1") manifest=$2 repository=$3 checks=$4
shift 4

jobs=$(mktemp -d)
trap 'rm -rf "$jobs"' EXIT

# A job is a folder with all that its host needs, so that any host can take it over.
count=0
while read -r record || [ -n "$record" ]; do
    [ -n "$record" ] || continue
    job=$jobs/$((++count))
    mkdir "$job"
    cp "$(dirname "$0")/job.sh" "$job/job.sh"
    cp "$manifest" "$job/seed.json"
    cp "$checks" "$job/checks.json"
    cp "$(jq -er .patchFile <<<"$record")" "$job/patch.diff"
    jq -c --arg repository "$repository" \
        '{schema, repository: "../ws/\($repository)", base, tree, patchFile: "patch.diff", patchDigest}' \
        <<<"$record" >"$job/patch.json"
done

# A job that fails is tried on another host. Only a job without a verdict fails.
cd "$jobs"
seq "$count" | parallel --will-cite --sshloginfile "$hosts" --retries 5 --keep-order \
    --workdir ... --transferfile {} --cleanup "$@" sh {}/job.sh
