#!/usr/bin/env bash
# Builds the whole workspace for aarch64 and, under QEMU's user-mode emulation, measures the ceilings, runs
# the counters' known kernels, and records and reports a profile. The emulator has no perf_event, and its
# speeds mean nothing: this shows that the code builds and runs, not that its figures are right.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$repository"

target=aarch64-unknown-linux-gnu
scripts/get.sh aarch64
PATH=$dev_cache/rust-aarch64/bin:$PATH
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu

# Speeds mean nothing here, so the time to optimise other people's crates is saved.
options=(--locked --quiet --target "$target" --config 'profile.dev.package."*".opt-level=0')

say "building for $target"
cargo build --workspace "${options[@]}"
kroof=(qemu-aarch64 "${CARGO_TARGET_DIR:-target}/$target/debug/kroof")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export KROOF_CACHE_DIR=$work/cache
expect() { grep -q "$1" "$2" || fail "no '$1' in: $(cat "$2")"; }

say "recording a profile"
aarch64-linux-gnu-gcc -O2 -pthread benches/programs/hook_loop.c -ldl -o "$work/hook_loop"
KROOF_OUTPUT=$work/output KROOF_COMPONENTS=cpu_clock,perf,cpu_roofline \
    qemu-aarch64 "$work/hook_loop" "$("${kroof[@]}" lib-path)" 1000 2 8 2 2
"${kroof[@]}" report "$work/output" 2>&1 | tee "$work/report"
expect k0000001 "$work/report"
expect perf_event_open "$work/report"

say "measuring the ceilings"
"${kroof[@]}" ceilings --threads 1 --json >"$work/roofs"
expect '"fp64"' "$work/roofs"
expect '"DRAM"' "$work/roofs"

say "running the counters' NEON and SVE kernels"
cargo test "${options[@]}" --package kroof-counters --lib check::
say "aarch64 passed"
