#!/bin/sh
# Runs each kind's example once, so that its kernels are compiled and cached.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
for kind in $(graphpert init --list); do
    graphpert init "$kind"
    graphpert run "$kind.toml" --workers 1 >/dev/null
done
