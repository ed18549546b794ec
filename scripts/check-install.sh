#!/usr/bin/env bash
# Installs kroof in a temporary folder as a user would, and tests the main job with it there.
#
# Usage: scripts/check-install.sh wheel|path|git
#   wheel   pip install of scripts/wheel.sh's wheel, into a fresh virtual environment
#   path    cargo install --path .
#   git     cargo install --git file://…, of the last commit
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$repository"

prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
filter=(--skip glibc)

case "$*" in
    wheel)
        # The tool library is still optimised. The speed of the command is no part of this check.
        scripts/wheel.sh --config profile.release.opt-level=0 --config profile.release.lto=false
        python3 -m venv "$prefix"
        "$prefix/bin/pip" install --quiet --no-index dist/kroof-*.whl
        # With no pandas, and with its command not on PATH.
        (cd "$prefix" && KROOF_CACHE_DIR=cache bin/python -W ignore -c '
import importlib.resources, kroof
assert importlib.resources.files(kroof).joinpath("py.typed").is_file()
with kroof.profile("wall_clock") as p, kroof.region("installed"):
    pass
assert p.rows("tree")[1]["label"] == "installed"')
        filter=()
        ;;
    path) cargo install --quiet --locked --root "$prefix" --path . ;;
    git) cargo install --quiet --locked --root "$prefix" --git "file://$repository" ;;
    *) fail "usage: scripts/check-install.sh wheel|path|git" ;;
esac

scripts/get.sh kokkos3 kokkos5
KROOF_TEST_COMMAND=$prefix/bin/kroof cargo test --workspace --locked --test installed -- --ignored "${filter[@]}"
