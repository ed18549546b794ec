#!/usr/bin/env bash
# Gets the real software that the tests and the demo run on. What is already there is left alone.
#
# Usage: scripts/get.sh PART...
#   kokkos3   Kokkos 3.4 (Serial), from Debian 12
#   kokkos4   Kokkos 4 (Serial), from Debian sid's Trilinos, unpacked in the development cache
#   kokkos5   Kokkos 5 (OpenMP), from Debian sid, unpacked in the development cache; needs no root
#   threads   Kokkos 3.4 with the Threads back end, built in the development cache from Debian 12's Trilinos
#   openblas  OpenBLAS with its own pool of threads, unpacked in the development cache
#   tpetra    Tpetra, Belos and Open MPI
#   mpich     MPICH
#   python    a virtual environment with scripts/requirements.txt, in the development cache
#   papi      PAPI 7.0; where they can be had, PAPI 6 and 7.2 in the development cache
#   cupti     NVIDIA's CUPTI, for its lists of metrics, in the development cache
#   libomp    LLVM's OpenMP runtime
#   chromium  a browser for the report page, and Node.js for Perfetto
#   firefox   a second browser for the page, and pdftotext to read what they print
#   aarch64   a cross compiler and QEMU; Linux and Kokkos 5 for arm64, unpacked in the development cache;
#             Rust for that target, from rustup or else conda-forge
#   linters   what scripts/lint.sh runs
#   all       everything above
#   clang     Clang 19, and its OpenMP runtime in the development cache; only benchmarks need it
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
umask 022

get_kokkos3() { apt_install g++ cmake make libtrilinos-kokkos-dev; }

get_tpetra() {
    apt_install g++ libopenmpi-dev openmpi-bin libtrilinos-{tpetra,belos,kokkos,kokkos-kernels,teuchos}-dev
}

get_mpich() { apt_install mpich libmpich-dev; }

get_libomp() { apt_install libomp5; }

get_chromium() {
    has chromium || apt_install chromium fonts-dejavu-core
    has node || apt_install nodejs
}

get_firefox() {
    has firefox-esr || apt_install firefox-esr fonts-dejavu-core
    has pdftotext || apt_install poppler-utils
}

get_linters() {
    has shellcheck || apt_install shellcheck
    "$0" python
}

debian_mirror() {
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
        awk '$1 ~ /\/debian\/?$/ && $2 !~ /-/ && !found { found = 1; print $1 }'
}

# apt_in WORK TYPE SUITE[/ARCHITECTURE] ARGUMENT...: runs apt-get in the new folder WORK, with a state of
# its own that knows only the binary (deb) or source (deb-src) packages of one Debian release.
apt_in() {
    local work=$1 type=$2 suite architecture mirror
    IFS=/ read -r suite architecture <<<"$3"
    shift 3
    has apt-get || fail "this needs Debian's archive, and the machine has no apt-get: $*"
    mirror=$(debian_mirror)
    [ -n "$mirror" ] || fail "apt is configured with no Debian mirror"
    rm -rf "$work"
    mkdir -p "$work"/{lists/partial,cache/archives/partial,parts,tree}
    echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$work/sources.list"
    : >"$work/status"
    local private=(
        -o "Dir::Etc::sourcelist=$work/sources.list" -o "Dir::Etc::sourceparts=$work/parts"
        -o "Dir::State::lists=$work/lists" -o "Dir::State::status=$work/status"
        -o "Dir::Cache=$work/cache" -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)"
    )
    [ -z "$architecture" ] || private+=(-o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture")
    (cd "$work" && apt-get -qq "${private[@]}" update && apt-get -qq "${private[@]}" "$@") >&2 ||
        fail "Debian $suite at $mirror did not answer: $*"
}

# unpack_from SUITE TREE PACKAGE...: unpacks packages of a Debian release into the development
# cache. A PACKAGE may be a regular expression between ^ and $.
unpack_from() {
    local suite=$1 tree=$dev_cache/$2 work=$dev_cache/$2.partial package
    shift 2
    [ ! -d "$tree" ] || return 0
    say "unpacking packages of Debian $suite into $tree"
    apt_in "$work" deb "$suite" download "$@"
    for package in "$work"/*.deb; do dpkg-deb -x "$package" "$work/tree" || fail "cannot unpack $package"; done
    mv "$work/tree" "$tree"
    rm -rf "$work"
}

# No binary package has this back end.
get_threads() {
    local tree=$dev_cache/threads work=$dev_cache/threads.partial
    [ ! -d "$tree" ] || return 0
    apt_install g++ cmake make
    say "building Kokkos with the Threads back end into $tree"
    apt_in "$work" deb-src bookworm source --download-only --tar-only trilinos
    tar -xf "$work"/trilinos_*.orig.tar.* -C "$work" --wildcards --strip-components 2 '*/packages/kokkos/*'
    cmake -S "$work/kokkos" -B "$work/build" -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1 -DCMAKE_CXX_STANDARD=14 \
        -DKokkos_ENABLE_PTHREAD=ON -DCMAKE_INSTALL_PREFIX="$work/tree" -DCMAKE_INSTALL_LIBDIR=lib >/dev/null
    cmake --build "$work/build" --parallel "$(nproc)" --target install >/dev/null
    mv "$work/tree" "$tree"
    rm -rf "$work"
}

# Installed, it would become the BLAS of every program.
get_openblas() {
    apt_install libgfortran5
    unpack_from bookworm openblas libopenblas0-pthread
}

get_kokkos4() {
    unpack_from sid kokkos4 libtrilinos-kokkos-dev '^libtrilinos-kokkos-[0-9.]+$' libc6 libstdc++6 libgomp1 libgcc-s1
}

# Sid's Kokkos needs sid's C and C++ runtimes, so they are unpacked beside it and never installed.
get_kokkos5() { unpack_from sid kokkos5 libkokkos-dev '^libkokkos[0-9.]+$' libc6 libstdc++6 libgomp1 libgcc-s1; }

# Debian installs one version of LLVM's OpenMP runtime at a time, so this one is only unpacked.
get_clang() {
    apt_install clang-19
    unpack_from bookworm libomp19 libomp-19-dev libomp5-19
    # Debian's Kokkos asks for GCC's runtime. LLVM's answers to that name too, and serves the whole process.
    ln -sf libomp.so.5 "$dev_cache/libomp19/usr/lib/llvm-19/lib/libgomp.so.1"
}

get_papi() {
    apt_install libpapi-dev libclang-dev
    (unpack_from bullseye papi6 libpapi6.0) || say "the tests of PAPI 6 will be skipped"
    local newest=$dev_cache/papi7.2
    if [ ! -e "$newest/lib/libpapi.so" ]; then
        if ! has micromamba || ! micromamba create --quiet --yes --prefix "$newest" --channel conda-forge papi=7.2 >&2; then
            say "the tests of PAPI 7.2, which micromamba would get, will be skipped"
        fi
    fi
}

get_python() {
    local environment=$dev_cache/python requirements=$repository/scripts/requirements.txt
    ! cmp -s "$requirements" "$environment/requirements.txt" || return 0
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
    say "installing Python packages into $environment"
    [ -x "$environment/bin/pip" ] || python3 -m venv "$environment"
    "$environment/bin/pip" install --quiet --no-compile --requirement "$requirements" >&2
    cp "$requirements" "$environment/requirements.txt"
}

get_cupti() {
    local tree=$dev_cache/cupti
    [ ! -d "$tree" ] || return 0
    "$0" python
    "$dev_cache/python/bin/pip" install --quiet --no-deps --upgrade --target "$tree.partial" nvidia-cuda-cupti==13.0.85 >&2
    mv "$tree.partial" "$tree"
}

get_aarch64() {
    apt_install g++-aarch64-linux-gnu qemu-user cpio
    # Installed, the emulator of whole machines would remove any other version of QEMU's tools.
    apt_install libaio1 libbpf1 libcapstone4 libfdt1 libfuse3-3 libglib2.0-0 libibverbs1 libjpeg62-turbo libnuma1 \
        libpixman-1-0 libpmem1 libpng16-16 librdmacm1 libsasl2-2 libslirp0 liburing2 libvdeplug2
    unpack_from bookworm qemu-system qemu-system-arm
    unpack_from bookworm/arm64 linux-arm64 '^linux-image-[0-9.-]+-cloud-arm64$'
    unpack_from sid/arm64 kokkos5-arm64 libkokkos-dev '^libkokkos[0-9.]+$' libc6 libstdc++6 libgomp1 libgcc-s1 busybox
    local target=aarch64-unknown-linux-gnu version=1.94.0 toolchain=$dev_cache/rust-aarch64
    [ ! -d "$toolchain" ] && [ ! -d "$(rustc --print target-libdir --target $target)" ] || return 0
    if has micromamba; then
        # The compiler and its libraries alone: the linker is the system's.
        micromamba create --quiet --yes --no-deps --prefix "$toolchain" --channel conda-forge \
            "rust=$version" "rust-std-$(uname -m)-unknown-linux-gnu=$version" "rust-std-$target=$version" >&2
    else
        rustup target add $target || fail "Rust for $target needs rustup or micromamba"
    fi
}

get_all() { "$0" kokkos3 tpetra mpich papi libomp openblas chromium firefox kokkos4 kokkos5 threads python cupti linters aarch64; }

usage() { sed -n '/^# Usage/,/^[^#]/s/^# \{0,1\}//p' "$0"; }

[ $# -gt 0 ] || fail "name a part"$'\n'"$(usage)"
for part in "$@"; do
    declare -F "get_$part" >/dev/null || fail "no part is called '$part'"$'\n'"$(usage)"
done
open_dev_cache
for part in "$@"; do
    (
        flock 9
        "get_$part"
    ) 9>"$dev_cache/$part.lock"
done
