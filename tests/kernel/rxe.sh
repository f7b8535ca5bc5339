#!/usr/bin/env bash
# rdma:// on Soft-RoCE, which has memory windows.
source "$(dirname "$0")/lib.sh"

expect 3 'no RDMA device.*iwarp://' guest_rdmarpc ping "rdma://$GUEST_IP"
start_early_daemon
guest 'guest-device rxe; kernel-nfsd'
check_early_daemon
check_device
expect_json '.device == "rxe0" and .remote_invalidation and .ird == 4' \
  guest_rdmarpc ping "rdma://$GUEST_IP:7000?ird=4" --json
source "$(dirname "$0")/../bridge/lib.sh"
record_stock
start_guest_daemon bridge_server "rdma://$GUEST_IP:7003"
same_on_rdma in_guest "$bin/bridge_client" bridge "rdma://$GUEST_IP:7003"

start_export "tcp://$HOST_IP:2049" --no-root-squash
check_tree "$log" tcp
check_console
