#!/bin/sh
# usage: gate.sh TARGET COMMIT
# Passes only if COMMIT's note in refs/notes/sb is a signed pass of exactly COMMIT's tree.
# The key and the checks come from TARGET, the branch to merge into, where the change cannot replace them.
set -eu
target=$(git rev-parse --verify --end-of-options "$1^{commit}")
commit=$(git rev-parse --verify --end-of-options "$2^{commit}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
refuse() { echo "gate: $*" >&2 && exit 1; }

git show "$target:ci/key.pub.pem" >"$work/key.pem"
git show "$target:ci/checks.json" >"$work/checks.json"
git notes --ref sb show "$commit" >"$work/attestation.json" || refuse "$commit has no attestation"

finding=$(sb-verify check "$work/attestation.json" --key "$work/key.pem" --checks "$work/checks.json") ||
    refuse "the attestation is not a signed pass of the target's checks"
signed() { printf %s "$finding" | jq -r ".$1"; }

[ "$(signed tree)" = "$(git rev-parse "$commit^{tree}")" ] || refuse "the attestation is for another tree"
# What lay between the target and another base would have escaped allowPaths and protectPaths.
[ "$(signed base)" = "$(git merge-base "$target" "$commit")" ] || refuse "the attestation is for another base"
echo "gate: $commit is verified"
