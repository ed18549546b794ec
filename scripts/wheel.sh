#!/usr/bin/env bash
# Builds the wheel into dist/. Zig links it against glibc 2.17, whatever this machine has.
# Arguments go to maturin.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$repository"

scripts/get.sh python
rm -f dist/kroof-*.whl
PATH=$dev_cache/python/bin:$PATH maturin build --release --quiet --zig --compatibility manylinux2014 \
    --target "$(uname -m)-unknown-linux-gnu" --out dist "$@"
