#!/usr/bin/env bash
# Installs what the tests need (Debian 12; as root or with sudo) and runs them all.
# Arguments go to `cargo test`: scripts/test.sh --test run
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$repository"

has cargo || fail "the tests need Rust: install it with rustup"

# Downloads wait on the network while the compiler waits on the processor, so they overlap.
scripts/get.sh all &
getting=$!
say "building"
cargo build --workspace --locked --quiet --bins --tests
wait "$getting"

target=$(cargo metadata --format-version 1 --no-deps | python3 -c 'import json, sys; print(json.load(sys.stdin)["target_directory"])')
export KROOF_TEST_COMMAND=$target/debug/kroof
KROOF_TEST_LIBRARY=$(KROOF_CACHE_DIR=$dev_cache/kroof "$KROOF_TEST_COMMAND" lib-path)
KROOF_TEST_SKIPS=$(mktemp)
export KROOF_TEST_LIBRARY KROOF_TEST_SKIPS
trap 'cat "$KROOF_TEST_SKIPS" >&2; rm -f "$KROOF_TEST_SKIPS"' EXIT

say "testing"
cargo test --workspace --locked --no-fail-fast "$@"
if [ $# -eq 0 ]; then
    say "testing with PAPI linked"
    BINDGEN_EXTRA_CLANG_ARGS=-Dvptr_t=PAPI_vptr_t cargo test --locked -p kroof-counters --features papi-sys --test linked_papi \
        --config 'profile.dev.package."*".opt-level=0'
fi
say "all tests passed; $(wc -l <"$KROOF_TEST_SKIPS") skipped for what this machine lacks"
