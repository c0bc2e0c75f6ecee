#!/bin/sh
# Publishes the source without its comments.
set -eu
mkdir -p dist
grep -v '^#' src/format.sh >dist/format.sh
