#!/usr/bin/env bash
# What the tests of the manual and the package need: linters, three shells, and AppArmor's parser
# from before and after it learnt `userns`. The parsers are only unpacked, so no policy is loaded.
set -euo pipefail
umask 022

packages=(bash-completion binutils dpkg-dev fish lintian mandoc openssl zsh)
if ! dpkg-query --show --showformat '${db:Status-Status}\n' "${packages[@]}" 2>&1 | { ! grep -qvx installed; }; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

# Makes the program $1 of the parser in the Debian release $2, with that release's own libraries.
unpack_parser() {
    local program=/opt/sb-test-tools/bin/$1 root=/opt/sb-test-tools/packaging/$2 mirror work
    [ -x "$program" ] && return
    # shellcheck disable=SC2016 # The field is apt's.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    work=$(mktemp -d)
    mkdir -p "$work/lists/partial" "$root" "${program%/*}"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >"$work/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$work" -o APT::Sandbox::User=root)
    "${apt[@]}" update
    (cd "$work" && "${apt[@]}" download apparmor libc6 libgcc-s1 libstdc++6)
    for package in "$work"/*.deb; do
        dpkg-deb --extract "$package" "$root"
    done
    rm -rf "$work"
    local loader parser
    loader=$(find "$root" -type f -name 'ld-linux*')
    parser=$(find "$root" -type f -name apparmor_parser)
    printf '#!/bin/sh\nexec %s --library-path %s %s --config-file /dev/null --base %s "$@"\n' \
        "$loader" "${loader%/*}" "$parser" "$root/etc/apparmor.d" >"$program"
    chmod +x "$program"
}

unpack_parser apparmor_parser-3 bookworm
unpack_parser apparmor_parser-4 trixie
