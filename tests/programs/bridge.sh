#!/usr/bin/env bash
# The same rpcgen programs give the same results and errors on libtirpc and on the bridge.
source "$(dirname "$0")/../support/lib.sh"
source "$(dirname "$0")/../bridge/lib.sh"
record_stock
cat "$scratch/stock"

start_server bridge_server iwarp://127.0.0.1:0
same_on_rdma "$bin/bridge_client" bridge "$url"
for pair in "stock tcp://127.0.0.1:0" "bridge stock" "bridge tcp://127.0.0.1:0"; do
  start_server bridge_server "${pair#* }"
  "$bin/bridge_client" "${pair% *}" "$url" | diff "$scratch/stock" -
done

for kind in stock bridge; do
  expect 1 'create: RPC: Remote system error - Connection refused' "$bin/bridge_client" "$kind" "$url"
done
expect 1 'Unknown protocol' "$bin/bridge_client" bridge localhost
start_server bridge_server iwarp://127.0.0.1:0
expect 0 '1 MiB: RPC: Unable to receive; errno = Message too long' \
  "$bin/bridge_client" bridge "$url?max_reply=500000"
