#!/usr/bin/env bash
# rdma:// on Soft-RoCE, which has memory windows.
source "$(dirname "$0")/lib.sh"

expect 3 'no RDMA device.*iwarp://' guest_rdmarpc ping "rdma://$GUEST_IP"
start_early_daemon
guest 'guest-device rxe; kernel-nfsd'
check_early_daemon
check_device
passes_conformance '[]'
expect_json '.device == "rxe0" and .remote_invalidation and .ird == 4' \
  guest_rdmarpc ping "rdma://$GUEST_IP:7000?ird=4" --json
source "$(dirname "$0")/../bridge/lib.sh"
record_stock
start_guest_daemon bridge_server "rdma://$GUEST_IP:7003"
same_on_rdma in_guest "$bin/bridge_client" bridge "rdma://$GUEST_IP:7003"

# A polling daemon reads its completions from memory. rxe's own doorbell is a write().
start_guest_daemon rdmarpcd --listen "rdma://$GUEST_IP:7004" --poll-us 500000 --metrics "$GUEST_IP:9549"
count_system_calls() {
  guest "strace -qfc -U calls,name -o /dev/shm/counts -p $guest_daemon & sleep 1
         $bin/rdmarpc ping rdma://$GUEST_IP:7004 --count $1 >/dev/null; sleep 1; kill -INT \$!; wait
         awk '\$2 == \"write\" { posts = \$1 } \$2 !~ /write|epoll|total|clock_get/ { rest += \$1 } END { print posts + 0, rest + 0 }' /dev/shm/counts"
}
few=$(count_system_calls 1)
many=$(count_system_calls 201)
read -r posts_few rest_few <<<"$few"
read -r posts rest <<<"$many"
echo "200 more calls: $((posts - posts_few)) more posts, and $((rest - rest_few)) more other system calls but epoll"
((posts - posts_few >= 195)) || fail "strace missed the posts"
((posts - posts_few <= 205 && rest - rest_few <= 5)) || fail "too many system calls"
is_pinned() { curl -s --noproxy '*' "$GUEST_IP:9549/metrics" | grep '^rdmarpc_pinned_bytes [1-9]'; }
load=$(guest "$bin/rdmarpc bench rdma://$GUEST_IP:7004 --seconds 60 &>/dev/null & echo \$!")
wait_for is_pinned
guest "kill $load $guest_daemon"

guest 'mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup'
in_guest env TMPDIR=/dev/shm "$support/../programs/limits.sh" "$bin" cgroup_is_limited
in_guest "$bin/out_of_memory" "rdma://$GUEST_IP:7005"

start_export "tcp://$HOST_IP:2049" --no-root-squash
check_tree "$log" tcp
check_console
