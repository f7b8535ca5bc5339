#!/usr/bin/env bash
# rdma:// on Soft-RoCE, which has memory windows.
source "$(dirname "$0")/lib.sh"

expect 3 'no RDMA device.*iwarp://' guest_rdmarpc ping "rdma://$GUEST_IP"
guest 'guest-device rxe; kernel-nfsd'
check_device
expect_json '.device == "rxe0" and .remote_invalidation and .ird == 4' \
  guest_rdmarpc ping "rdma://$GUEST_IP:7000?ird=4" --json
source "$(dirname "$0")/../bridge/lib.sh"
record_stock
bridge_log=$RDMA_VM_WORK/bridge.log
guest "$bin/bridge_server rdma://$GUEST_IP:7003 >$bridge_log 2>&1 &"
wait_for grep -qs 'listening on' "$bridge_log"
same_on_rdma in_guest "$bin/bridge_client" bridge "rdma://$GUEST_IP:7003"
check_console
