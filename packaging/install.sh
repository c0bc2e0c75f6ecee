#!/bin/sh
# usage: install.sh install PREFIX BINARIES | uninstall PREFIX
# Puts sb's files under a prefix, or takes them away again. One list serves both.
set -eu
umask 022
action=$1 prefix=$2 binaries=${3:-}
root=$(dirname "$0")/..

# usage: place MODE DIRECTORY FILE...
place() {
    mode=$1 directory=$prefix/$2
    shift 2
    if [ "$action" = install ]; then
        mkdir -p -- "$directory"
        install -m "$mode" -- "$@" "$directory"
    else
        for file; do
            rm -f -- "$directory/${file##*/}"
        done
    fi
}

place 755 bin "$binaries/sb-seed" "$binaries/sb-envelope" "$binaries/sb-verify" "$binaries/sb-runtime"
for section in 1 5 7; do
    place 644 "share/man/man$section" "$root/man/man$section"/*
done
place 644 share/bash-completion/completions "$root"/packaging/completions/bash/*
place 644 share/fish/vendor_completions.d "$root"/packaging/completions/fish/*
place 644 share/zsh/site-functions "$root"/packaging/completions/zsh/*
place 644 share/sb/schemas "$root"/packaging/schemas/*
place 644 share/sb/apparmor "$root"/packaging/apparmor/*

if [ "$action" = uninstall ] && [ -d "$prefix/share/sb" ]; then
    find "$prefix/share/sb" -depth -type d -empty -delete
fi
