#!/usr/bin/env bash
# On a Debian 13 that has only the packages that the manual names, the manual's commands build and
# install everything, and the Catch2 tests pass. Needs root. Its argument is any folder.
source "$(dirname "$0")/../support/lib.sh"
page=$support/../../docs/installing.md
root=$scratch/root
# shellcheck disable=SC2016  # These are Markdown's backquotes.
packages=$(sed -n '/^## Dependencies/,/^## Build/p' "$page" | cut -sd'|' -f4 | grep -oP '`\K[a-z][^` ]*' | paste -sd,)
bootstrap_debian trixie "$root" --include="$packages"
snapshot_project "$root/rdmarpc"

{
  echo 'set -euo pipefail; sudo() { "$@"; }; cd /rdmarpc'
  commands_in "$page" '## Build and install'
  cat <<'END'
rdmarpc --version
ls /usr/local/share/man/man8/rdmarpcd.8
cmake -B build/release -DRDMARPC_TESTS=ON
cmake --build build/release -j "$(nproc)" --target rdmarpc_tests
build/release/bin/rdmarpc_tests
END
} >"$root/commands"

unshare --net --mount --pid --fork bash -es "$root" <<'END'
ip link set lo up
mount --bind "$1" "$1"
mount -t proc proc "$1/proc"
mount -t sysfs -o ro sysfs "$1/sys"
mount -t tmpfs tmpfs "$1/dev/shm" # Some tests need a second disk.
env -u TMPDIR -u RUNTIME_DIRECTORY chroot "$1" bash /commands </dev/null
END
