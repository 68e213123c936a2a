# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The tests run as an ordinary user, so root's tools cannot live in its home.
if ((EUID == 0)); then
    cache=/var/cache
else
    cache=${XDG_CACHE_HOME:-$HOME/.cache}
fi
JITBEACON_TOOLS=$(realpath -m "${JITBEACON_TOOLS:-$cache/jitbeacon-tools}")
export JITBEACON_TOOLS

say() {
    printf '== %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

# [CMAKE_PROJECT=FOLDER] build DIRECTORY [CMAKE_OPTION...]
build() {
    say "Building in $1"
    cmake -S "${CMAKE_PROJECT:-.}" -B "$@" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF
    cmake --build "$1" --parallel "$(nproc)"
}
