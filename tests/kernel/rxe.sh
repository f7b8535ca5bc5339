#!/usr/bin/env bash
# rdma:// on Soft-RoCE, which has memory windows.
source "$(dirname "$0")/lib.sh"

expect 3 'no RDMA device.*iwarp://' guest_rdmarpc ping "rdma://$GUEST_IP"
guest 'guest-device rxe; kernel-nfsd'
check_device
expect_json '.device == "rxe0" and .remote_invalidation and .ird == 4' \
  guest_rdmarpc ping "rdma://$GUEST_IP:7000?ird=4" --json
check_console
