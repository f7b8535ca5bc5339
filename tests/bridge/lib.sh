# shellcheck shell=bash disable=SC2154
# Compares the bridge with stock libtirpc. Source this after support/lib.sh.

# Leaves stock libtirpc's transcript in $scratch/stock.
record_stock() {
  start_server bridge_server stock
  check_echo "$url" "$(random_file 2000001)" # Our own client, too.
  "$bin/bridge_client" stock "$url" >"$scratch/stock"
  grep -q '1048576 bytes, tag 42, same: 1' "$scratch/stock" || fail "$(cat "$scratch/stock")"
}

# same_on_rdma COMMAND...   allows for the one difference: there, every call gets a reply.
same_on_rdma() {
  "$@" | diff <(sed 's/^unanswered: RPC: Timed out/unanswered: RPC: Remote system error/' "$scratch/stock") -
}
