#!/usr/bin/env bash
# Builds kroof for aarch64, and tests it under QEMU: the assembly in user mode, with several lengths
# of vector, and real Kokkos programs on an emulated machine, since only its Linux has perf events.
# Speeds mean nothing there: this shows that the code runs and names the right places.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$repository"

target=aarch64-unknown-linux-gnu
scripts/get.sh aarch64
PATH=$dev_cache/rust-aarch64/bin:$dev_cache/qemu-system/usr/bin:$PATH
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
built=$(realpath -m "${CARGO_TARGET_DIR:-target}")/$target/debug
kokkos=$dev_cache/kokkos5-arm64

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
mkdir -p "$root/usr" "$work/programs"

# With the command among the packages, their dependencies always have the same features, and are built once.
cargo_for_arm() {
    local options=(--locked --quiet --target "$target" --package=kroof{,-ceilings,-counters,-process})
    for package in '"*"' kroof-{ceilings,instruction-counter,plot}; do
        options+=(--config "profile.dev.package.$package.opt-level=0")
    done
    # Reading the unwind tables would otherwise outlast the library's patience.
    cargo "$@" --config profile.dev.package.kroof-process.opt-level=1 "${options[@]}"
}

# Return addresses are signed, as they are in Debian's libraries.
compile() {
    local compiler=$1 source=$2
    shift 2
    "aarch64-linux-gnu-$compiler" -O2 -g1 -mbranch-protection=standard -pthread "$source" "$@" \
        -o "$work/programs/$(basename "${source%.*}")"
}

say "building for $target"
cargo_for_arm build --package kroof-kokkos-tools --lib 2>&1 | tee "$work/warnings"
export KROOF_BUILT_LIBRARY=$built/libkroof_tool.so
cargo_for_arm build --package kroof-kokkos-tools --bins 2>&1 | tee -a "$work/warnings"
[ ! -s "$work/warnings" ] || fail "the build has warnings"

say "testing the assembly"
tests=$(cargo_for_arm test --lib --no-run --message-format json | grep -oP '"executable":"\K[^"]+')
# Without SVE, and with vectors of so many bytes.
for cpu in neoverse-n1 max,sve-default-vector-length={16,32,48,64,256}; do
    while read -r program; do
        qemu-aarch64 -cpu "$cpu" "$program" kernels:: check:: unwind:: >"$work/log" || fail "on $cpu: $(cat "$work/log")"
    done <<<"$tests"
done

say "compiling the programs"
on_kokkos=(-std=c++20 -fopenmp "-isystem$kokkos/usr/include/kokkos" "$kokkos/usr/lib/aarch64-linux-gnu/libkokkoscore.so" -Xlinker --allow-shlib-undefined)
compile g++ tests/programs/library/scenarios.cpp "${on_kokkos[@]}" &
compile g++ tests/programs/whole_run/scenes.cpp "${on_kokkos[@]}"
compile gcc tests/programs/library/host.c -lm
wait $!

say "profiling them on an emulated machine"
cp -a "$kokkos/usr/lib" "$kokkos/usr/bin" "$root/usr"
ln -s usr/lib usr/bin "$root"
# With the same paths there, a profile finds its program here.
cp -r --parents "$work/programs" "$root"
ln -s "$work"/programs/* "$root/usr/bin"
aarch64-linux-gnu-strip "$built/kroof" -o "$root/usr/bin/kroof"
cp tests/aarch64/{init,runs}.sh "$root"
chmod -R a+rX "$root"
(cd "$root" && find . | cpio --quiet --create --format newc --owner 0:0) >"$work/initramfs"
kernels=("$dev_cache"/linux-arm64/boot/vmlinuz-*)
# Its clock counts instructions, so the load of this machine changes no sample. With fixed addresses, QEMU
# translates each library once.
timeout 900 qemu-system-aarch64 -nodefaults -display none -no-reboot \
    -machine virt -cpu max,sve256=on,pauth-impdef=on -smp 2 -m 1G -icount shift=1,sleep=off \
    -kernel "${kernels[-1]}" -initrd "$work/initramfs" \
    -append 'rdinit=/init.sh console=ttyAMA0 quiet panic=-1 norandmaps mitigations=off cryptomgr.notests' \
    -serial stdio -chardev "file,id=results,path=$work/results.tar.gz" -device pci-serial,chardev=results </dev/null
tar -xzf "$work/results.tar.gz" -C "$work" || fail "the machine sent no results"

say "explaining a profile, and measuring the roofs"
# In user mode, which is faster.
kroof() { KROOF_CACHE_DIR=$work/cache qemu-aarch64 -cpu max,sve256=on,pauth-impdef=on -L "$root" "$root/usr/bin/kroof" "$@"; }
kroof explain "$work/results/kernels/out" >"$work/results/explanation"
kroof ceilings --threads 1 --json >"$work/results/roofs.json"
python3 tests/aarch64/check.py "$work/results"
say "aarch64 passed"
