# shellcheck shell=bash
# What the scripts share. Sourced, never run.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Downloads and compiled test programs, shared by all of a user's checkouts. It lies outside the
# home folder because some tests run these programs as another user. tests/src/paths.rs agrees.
dev_cache=${KROOF_DEV_CACHE:-/var/tmp/kroof-dev-$(id -u)}
export repository dev_cache

say() { printf '==> %s\n' "$*" >&2; }

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

has() { command -v "$1" >/dev/null 2>&1; }

open_dev_cache() {
    (umask 022 && mkdir -p "$dev_cache")
    if [ -L "$dev_cache" ] || [ ! -O "$dev_cache" ]; then
        fail "$dev_cache is not your own folder; name another in KROOF_DEV_CACHE"
    fi
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        say "cannot run as root, for want of sudo: $*"
        return 1
    fi
}

# Installs those of the named Debian packages that are missing.
apt_install() {
    if ! has apt-get; then
        say "this is not Debian; install the equivalents of: $*"
        return 1
    fi
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    # One unreachable third-party source fails the update, yet leaves the rest usable.
    as_root "${apt[@]}" update >&2 || say "some package lists could not be refreshed"
    as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}
