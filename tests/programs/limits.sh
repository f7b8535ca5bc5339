#!/usr/bin/env bash
# The limits under a cap on memory, and a daemon that runs out of descriptors.
source "$(dirname "$0")/../support/lib.sh"
passes prlimit --data=$((200 << 20)) "$bin/rdmarpc_tests" '[limits]'

# Peers announce far more than the process can have.
runner=(prlimit --data=$((120 << 20)))
start_server rdmarpcd --listen tcp://127.0.0.1:0
held=()
for _ in $(seq 300); do
  exec {socket}<>"/dev/tcp/127.0.0.1/${url##*:}"
  printf '\x80\x20\0\0' >&"$socket"
  held+=("$socket")
done
wait_for grep -q 'out of memory' "$log"
for socket in "${held[@]}"; do exec {socket}>&-; done
wait_for "$bin/rdmarpc" ping "$url"
stop_server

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
