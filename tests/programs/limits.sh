#!/usr/bin/env bash
# The limits under a cap on memory, and a daemon that runs out of descriptors.
source "$(dirname "$0")/../support/lib.sh"
prlimit --data=$((200 << 20)) "$bin/rdmarpc_tests" '[limits]'

runner=(prlimit --nofile=32)
start_server rdmarpcd --listen iwarp://127.0.0.1:0
runner=()
held=()
for _ in $(seq 40); do
  exec {socket}<>"/dev/tcp/127.0.0.1/${url##*:}"
  held+=("$socket")
done
expect 3 'cannot connect' timeout 1 "$bin/rdmarpc" ping "$url"
expect 0 'Too many open files.*LimitNOFILE' cat "$log"
wait_for grep -q ep_poll\\\|epoll "/proc/$server/task/"*/wchan # It sleeps, and does not spin.
for socket in "${held[@]}"; do exec {socket}>&-; done
wait_for rdmarpc ping "$url"
stop_server
