#!/usr/bin/env bash
# rdmarpc status on stalls that are made on purpose, the admin socket, and doctor.
source "$(dirname "$0")/../support/lib.sh"
here=$(dirname "$(readlink -f "$0")")
cd "$scratch"
mkdir -m 777 export
chmod 755 .
printf 'stop_timeout = "200ms"\nlimits = { memory = "48MiB", peer_timeout = "30min" }\n' >config
flags=(--config config --listen iwarp://127.0.0.1:0 --listen tcp://127.0.0.1:0 --export export --state-dir state)
start_server rdmarpcd "${flags[@]}" --credits 4

holds() { rdmarpc status --json | meets "$1"; }
# stall KIND BYTES CONDITION
stall() {
  /usr/bin/python3 "$here/stall.py" "${url##*:}" "$1" "$2" &
  started+=($!)
  wait_for holds ".connections | last | select(.id == $((++count))) | $3"
}
count=0
stall write 65536 '.oldest_call.waiting_for == "read_depth" and .oldest_call.procedure == "test.write"
                   and .read_depth == 2 and .reads_outstanding == 2 and .reads_queued == 14'
stall delay 0 '.oldest_call.waiting_for == "handler" and .calls_in_flight == 1 and .grant == 4'
stall read 16777216 '.oldest_call.waiting_for == "send_queue" and .buffer_bytes > 16777216 and .free_send_slots == 330'
stall read 16777216 '.oldest_call.waiting_for == "memory" and .calls_waiting_for.memory == 1'
expect 0 '^1 +127.0.0.1:[0-9]+ +iwarp .* 2/2 +14 .*test.write for [0-9.]+ s, waiting for read depth$' rdmarpc status

expect 0 'Connection 3 was dropped' rdmarpc status --drop 3
wait_for holds '[.connections[] | [.id, .oldest_call.waiting_for]] == [[1, "read_depth"], [2, "handler"], [4, "send_queue"]]'
expect 1 'there is no connection 3' rdmarpc status --drop 3
expect_json '.credit_waits > 0' rdmarpc bench "$url" --depth 16 --seconds 0.2 --json

[[ $(stat -c %a admin.sock) == 660 ]] || fail "the socket's mode is $(stat -c %a admin.sock)"
expect 1 'another daemon has it' "$bin/rdmarpcd" --listen tcp://127.0.0.1:0 --admin-socket admin.sock
expect 1 'admin socket "config": Address already in use' "$bin/rdmarpcd" --listen tcp://127.0.0.1:0 --admin-socket config
expect_json 'any(.check == "daemon" and .verdict == "ok")' rdmarpc doctor --json
[[ -n $(ls /sys/class/infiniband 2>/dev/null) ]] || expect 0 'no RDMA device.*iwarp:// and tcp:// do' rdmarpc doctor
kill -STOP "$server"
expect 4 'does not answer' rdmarpc status --timeout 1
kill -KILL "$server"
wait "$server" 2>/dev/null || true
expect 3 'start rdmarpcd' rdmarpc status --admin-socket admin.sock

# Every worker is stuck in a flush. The socket that the last daemon left is taken over.
runner=(strace -D -f -o /dev/null -e trace=fsync -e inject=fsync:delay_enter=9s)
start_server rdmarpcd "${flags[@]}" --workers 1
runner=()
"$bin/rdmarpc" cp config "$url$scratch/export" 2>/dev/null &
started+=($!)
wait_for holds '.connections | any(.oldest_call | .procedure == "nfs.create" and .waiting_for == "handler" and .age_s > 0.3)'
kill -KILL $!
wait_for holds '.orphans[0].call.procedure == "nfs.create"'
"$bin/rdmarpc" ls "$url$scratch/export" &>/dev/null &
started+=($!)
wait_for holds '.connections | any(.oldest_call.waiting_for == "worker")'
expect 0 'has gone: nfs.create for .* waiting for handler' rdmarpc status
kill -TERM "$server"
wait_for grep -q 'still stuck' "$log"
