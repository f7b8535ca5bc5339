#!/usr/bin/env bash
# The daemon under real limits on memory and descriptors.
source "$(dirname "$0")/../support/lib.sh"
cd "$scratch"

tests_under_a_cap() { passes prlimit --data=$((200 << 20)) "$bin/rdmarpc_tests" '[limits]'; }

hold_sockets() {
  held=()
  for _ in $(seq "$1"); do
    exec {socket}<>"/dev/tcp/127.0.0.1/${url##*:}"
    printf '%b' "${2:-}" >&"$socket"
    held+=("$socket")
  done
}
close_sockets() { for socket in "${held[@]}"; do exec {socket}>&-; done; }
has_given_back() { (($(awk '/^VmData/ { print $2 }' "/proc/$server/status") < 100 * 1024)); }

# The limit comes after the start, so the budget does not fit it, and allocations fail.
peers_announce_too_much() {
  start_server rdmarpcd --listen tcp://127.0.0.1:0
  prlimit --pid "$server" --data=$((120 << 20))
  hold_sockets 300 '\x80\x20\0\0'
  wait_for grep -q 'out of memory' "$log"
  close_sockets
  wait_for "$bin/rdmarpc" ping "$url"
  wait_for has_given_back
  stop_server
}

address_space_is_limited() {
  local copies=() copy file
  runner=(prlimit --as=$((1 << 30)))
  file=$(random_file 3M)
  rm -rf export
  mkdir -m 777 export
  chmod 755 .
  start_server rdmarpcd --listen tcp://127.0.0.1:0 --export export --state-dir state --memory 64MiB
  runner=()
  for copy in $(seq 100); do
    "$bin/rdmarpc" cp --timeout 120 "$file" "$url$scratch/export/$copy" &
    copies+=($!)
  done
  for copy in "${copies[@]}"; do wait "$copy" || fail "a copy failed: $(cat "$log")"; done
  for copy in export/*; do cmp "$file" "$copy"; done
  rdmarpc ping "$url" >/dev/null
  lacks 'out of memory|cannot start' "$log" || fail "the daemon ran out of memory"
  stop_server
}

# The default budget is far more than the cgroup has. This changes the machine's cgroups, so it runs
# only in the guest, from tests/kernel/rxe.sh.
cgroup_is_limited() {
  local group=/sys/fs/cgroup/rdmarpc-test-$$
  echo +memory >/sys/fs/cgroup/cgroup.subtree_control
  mkdir "$group"
  # shellcheck disable=SC2064
  trap "clean_up; sleep 1; rmdir '$group'" EXIT
  echo 128M >"$group/memory.max"
  # shellcheck disable=SC2016
  runner=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$group")
  start_server rdmarpcd --listen tcp://127.0.0.1:0
  runner=()
  # Calls of 16 MiB that lack their last MiB, and together are more than the cgroup has.
  hold_sockets 12 '\x81\0\0\0'
  local socket senders=()
  for socket in "${held[@]}"; do
    timeout 15 head -c 15M /dev/zero >&"$socket" &
    senders+=($!)
  done
  wait "${senders[@]}" || true # The daemon reads only from those that it has room for.
  expect 0 '^oom_kill 0$' cat "$group/memory.events"
  close_sockets
  check_echo "$url" "$(random_file 3M)"
  expect 0 'cgroup' cat "$log"
  stop_server
}

descriptors_run_out() {
  runner=(prlimit --nofile=32)
  start_server rdmarpcd --listen iwarp://127.0.0.1:0
  runner=()
  hold_sockets 40
  expect 3 'cannot connect' timeout 1 "$bin/rdmarpc" ping "$url"
  expect 0 'Too many open files.*LimitNOFILE' cat "$log"
  wait_for grep -q ep_poll\\\|epoll "/proc/$server/task/"*/wchan # It sleeps, and does not spin.
  close_sockets
  wait_for rdmarpc ping "$url"
  stop_server
}

# A second argument picks one check.
all='tests_under_a_cap peers_announce_too_much address_space_is_limited descriptors_run_out'
for check in ${2:-$all}; do "$check"; done
