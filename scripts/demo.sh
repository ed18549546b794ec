#!/usr/bin/env bash
# Builds kroof and the examples, explains their kernels, and draws their roofline into kroof-output/demo.
#
# Usage: scripts/demo.sh [--built-in]
#
# It takes the Kokkos that CMake finds (name yours in Kokkos_ROOT), and else installs Debian's.
# Without either, or with --built-in, it profiles kernels that are built into kroof.
# With KROOF set to a `kroof` command, that one is used and none is built.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

case "$*" in
    "" | --built-in) ;;
    *) fail "usage: scripts/demo.sh [--built-in]" ;;
esac

build=$repository/build/demo
log=$repository/build/demo.log
# With native tuning too, GCC reshapes dgemm_blocked so that it loads more than its source does.
vector_flags="-march=native -mtune=generic"

build_examples() {
    rm -rf "$build"
    mkdir -p "$build"
    has cmake && {
        CXXFLAGS=${CXXFLAGS-$vector_flags} cmake -S "$repository/examples" -B "$build" &&
            cmake --build "$build" --target kernels
    } >"$log" 2>&1
}

find_kokkos() {
    say "building the examples on your Kokkos, if you have one"
    has cmake || apt_install cmake make g++ || return 1
    build_examples && return
    if [ -n "${Kokkos_ROOT:-}${Kokkos_DIR:-}" ]; then
        say "the examples did not build on the Kokkos that you named; $log says why"
        return 1
    fi
    say "CMake found none that works ($log); getting Debian's"
    "$repository/scripts/get.sh" kokkos3 && build_examples
}

if [ -z "${KROOF:-}" ]; then
    has cargo || fail "building kroof needs Rust: install it with rustup"
    say "building kroof"
    cargo build --manifest-path "$repository/Cargo.toml" --release --locked --target-dir "$repository/target"
    KROOF=$repository/target/release/kroof
fi

if [ $# -gt 0 ]; then
    program=("$KROOF" demo)
elif find_kokkos; then
    say "using the Kokkos in $(sed -n 's/^Kokkos_DIR:[A-Z]*=//p' "$build/CMakeCache.txt")"
    program=("$build/kernels")
else
    say "no Kokkos can be had here: using kroof's built-in kernels, which call the same hooks"
    program=("$KROOF" demo)
fi

say "$KROOF explain -o kroof-output/demo -- ${program[*]}"
OMP_PROC_BIND=${OMP_PROC_BIND:-spread} OMP_PLACES=${OMP_PLACES:-cores} \
    "$KROOF" explain -o kroof-output/demo -- "${program[@]}"
say "the plot is $PWD/kroof-output/demo/roofline.svg"
