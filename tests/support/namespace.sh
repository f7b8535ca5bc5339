# shellcheck shell=bash
# As lib.sh, after starting the script again with a network and mounts of its own.
if [[ -z ${IN_NAMESPACE:-} ]]; then
  if ! unshare --net --mount true 2>/dev/null; then
    echo "this test needs root, for its namespaces"
    [[ -n ${CI:-} ]] && exit 1
    exit 77
  fi
  IN_NAMESPACE=1 exec unshare --net --mount "$0" "$@"
fi
source "$(dirname "${BASH_SOURCE[0]}")/../support/lib.sh"
ip link set lo up
