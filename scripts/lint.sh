#!/usr/bin/env bash
# Checks the format and the lints of all Rust, Python and shell code.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$repository"

scripts/get.sh linters
tools=$dev_cache/python/bin

# Runs a command on the files that git does not ignore and that match the patterns after `--`.
on_files() {
    local command=()
    while [ "$1" != -- ]; do
        command+=("$1")
        shift
    done
    git ls-files -z --cached --others --exclude-standard "$@" | xargs -0 --no-run-if-empty "${command[@]}"
}

say "shell"
on_files shellcheck --external-sources -- '*.sh' .ci/run
say "Python"
on_files "$tools/ruff" format --check --no-cache -- '*.py' '*.ipynb'
on_files "$tools/ruff" check --no-cache -- '*.py' '*.ipynb'
on_files "$tools/mypy" --cache-dir=/dev/null -- '*.py' ':!tests/'
say "Rust"
cargo fmt --all --check
cargo clippy --workspace --all-targets --locked --quiet -- -D warnings
