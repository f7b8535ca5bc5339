# shellcheck shell=bash
# For the scripts that run beside the guest.
source "$(dirname "${BASH_SOURCE[0]}")/../support/lib.sh"
source "$(dirname "${BASH_SOURCE[0]}")/nfs.sh"
source "$(dirname "${BASH_SOURCE[0]}")/version4.sh"
source "$(dirname "${BASH_SOURCE[0]}")/../check/kernel.sh"

in_guest() { guest "$(printf '%q ' "$@")"; }
guest_rdmarpc() { in_guest "$bin/rdmarpc" "$@"; }

# start_guest_daemon PROGRAM ARGUMENT...   sets $guest_daemon and $guest_log.
start_guest_daemon() {
  guest_log=$(mktemp -p "$RDMA_VM_WORK" daemon.XXXXXX)
  # shellcheck disable=SC2034
  guest_daemon=$(guest "$(printf '%q ' "$bin/$1" "${@:2}") >$guest_log 2>&1 & echo \$!")
  wait_for grep -q 'listening on' "$guest_log"
}

# check_guest_echo URL   moves 64 MiB.
check_guest_echo() {
  guest "test -e /dev/shm/big || head -c 64M /dev/urandom >/dev/shm/big
         $bin/rdmarpc echo '$1' /dev/shm/big --output /dev/shm/returned
         cmp /dev/shm/big /dev/shm/returned"
}

# What both devices must do. Needs kernel-nfsd on port 20049, and leaves a daemon on port 7000.
check_device() {
  local own=rdma://$GUEST_IP:7000
  start_guest_daemon rdmarpcd --listen "$own"
  check_guest_echo "$own"
  expect_json '.credits == 64 and .inline_call_bytes == 4096' \
    guest_rdmarpc ping "rdma://$GUEST_IP" --program 100003 --version 3 --json
  expect 5 'PROG_UNAVAIL' guest_rdmarpc ping "rdma://$GUEST_IP"
  passes in_guest env "RDMARPC_TEST_NFSD=rdma://$GUEST_IP?ird=3&segment=4096" \
    "RDMARPC_TEST_MOUNTD=tcp://$GUEST_IP:20048" "$bin/rdmarpc_tests" '[nfsd]'
  expect 3 'refused' guest_rdmarpc ping "rdma://$GUEST_IP:7001"
  expect 3 'no RDMA device serves this address.*iwarp://' guest_rdmarpc ping rdma://127.0.0.1:7000

  # Root without CAP_IPC_LOCK is bound by the limit like anyone else.
  expect 1 "register [0-9]+ bytes.*limited to 65536 bytes.*LimitMEMLOCK" \
    guest "ulimit -l 64; setpriv --bounding-set -ipc_lock $bin/rdmarpc ping $own"

  # A peer that dies in mid-transfer must end in an error, not in SIGPIPE (status 141) or a hang.
  start_guest_daemon rdmarpcd --listen "rdma://$GUEST_IP:7002"
  expect 7 'lost the connection' guest "(sleep 4; kill -KILL $guest_daemon) &
    $bin/rdmarpc bench rdma://$GUEST_IP:7002 --op write --depth 4 --seconds 60"
  guest "timeout -s KILL 4 $bin/rdmarpc bench $own --op read --depth 4 --seconds 60 || true" >/dev/null
  expect 0 '1 reply' guest_rdmarpc ping "$own"

  check_our_client "rdma://$GUEST_IP" in_guest
  check_guest_export
  check_memory_example

  passes in_guest env "RDMARPC_TEST_RDMA_HOST=$GUEST_IP" "$bin/rdmarpc_tests" '[device]'
}

check_console() {
  # A warning of our own shows that the kernel's would have reached the file.
  guest 'echo "<4>the console is recorded" >/dev/kmsg'
  wait_for grep -q 'the console is recorded' "$RDMA_VM_WORK/console.log"
  lacks 'WARNING|BUG|Call Trace' "$RDMA_VM_WORK/console.log" || fail "the kernel complained"
}
