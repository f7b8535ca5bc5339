#!/usr/bin/env bash
# Lasting keys and the daemon's place, on Soft-iWARP.
source "$(dirname "$0")/lib.sh"

guest 'guest-device siw'
passes in_guest env "RDMARPC_TEST_RDMA_HOST=$GUEST_IP" "$bin/rdmarpc_tests" '[many_reads]'
in_guest env TMPDIR=/dev/shm "$support/../tuning/near.sh" "$bin"

start_guest_daemon rdmarpcd --listen "rdma://$GUEST_IP:7000"
guest 'ip addr add 192.0.2.7/24 dev eth0'
load=$(guest "$bin/rdmarpc bench 'rdma://$GUEST_IP:7000?source=192.0.2.7&tclass=104' --seconds 60 &>/dev/null & echo \$!")
is_shown() { guest_rdmarpc status | grep -E '192.0.2.7:.* 1\.191 MiB'; }
wait_for is_shown
expect 0 'Pinned for RDMA devices: 1\.191 MiB of ' guest_rdmarpc status
guest "kill $load"
expect 3 "source address" guest_rdmarpc ping "rdma://$GUEST_IP:7000?source=192.0.2.8"
check_console
