#!/usr/bin/env bash
# rdma:// on Soft-iWARP, which has no memory windows; and our iwarp:// against it.
source "$(dirname "$0")/lib.sh"

start_early_daemon
guest 'guest-device siw; kernel-nfsd'
check_early_daemon
check_device
passes in_guest env "RDMARPC_TEST_RDMA_HOST=$GUEST_IP" "$bin/rdmarpc_tests" '[siw_guest]'
check_conformance_on_siw
expect_json '.device == "siw0" and .remote_invalidation == false and .ird == 4' \
  guest_rdmarpc ping "rdma://$GUEST_IP:7000?ird=4" --json

# We connect. siw mishandles a CRC that TCP splits, so CRC is shown on small calls.
siw=iwarp://$GUEST_IP:7000
expect_json '.remote_invalidation' rdmarpc ping "$siw?crc=off" --json
check_echo "$siw?crc=off" "$(random_file 64M)"
# A write's reply is a Send With Invalidate that is small enough to be posted inline.
expect_json '.calls > 0' rdmarpc bench "$siw?crc=off&ird=3" --op mix --seconds 1 --json
expect_json '.crc and .replies == 200' rdmarpc ping "$siw" --count 200 --json
check_echo "$siw" "$(random_file 1001)"

# siw connects.
start_server rdmarpcd --listen "iwarp://$HOST_IP:7000" --listen "iwarp://$HOST_IP:7001?crc=on"
check_guest_echo "rdma://$HOST_IP:7000"
expect_json '.replies == 200' guest_rdmarpc ping "rdma://$HOST_IP:7001" --count 200 --json
stop_server

nfsd=iwarp://$GUEST_IP:20049
expect_json '.credits == 64 and .crc' rdmarpc ping "$nfsd" --program 100003 --version 3 --count 20 --json
for query in mpa=1 ird=0; do
  expect 3 'Linux needs mpa=2 and ird above 0' rdmarpc ping "$nfsd?$query" --program 100003 --version 3
done
RDMARPC_TEST_NFSD="$nfsd?crc=off&ird=3&segment=4096" RDMARPC_TEST_MOUNTD=tcp://$GUEST_IP:20048 \
  passes "$bin/rdmarpc_tests" '[nfsd]'
check_our_client "$nfsd?crc=off" env

start_version4
mount_plainly rdma
check_callback
check_locks rdma
guest 'umount /mnt'
stop_server
rm -r "$scratch/state"

# Linux mounts a daemon that has no privileges.
drop_privileges
start_export "iwarp://$HOST_IP"
version=4.2 check_tree "$log" rdma
stop_server
check_restart "iwarp://$HOST_IP"
cut_during_changes 10
expect 0 ' [1-9][0-9]* of them answered from the reply cache' cat "$log"
check_console
