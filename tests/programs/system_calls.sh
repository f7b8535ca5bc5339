#!/usr/bin/env bash
# At depth 64, the daemon makes less than one system call for every four empty calls.
source "$(dirname "$0")/../support/lib.sh"
runner=(strace -f -c -U "calls,name" -o "$scratch/counts")
start_server rdmarpcd --listen iwarp://127.0.0.1:0
runner=()
daemon=$(tr -d ' ' <"/proc/$server/task/$server/children")
started+=("$daemon")

calls=$(rdmarpc bench "$url" --op null --depth 64 --seconds 2 --json | jq .calls)
kill -TERM "$daemon"
wait "$server"
system_calls=$(awk '$2 == "total" { print $1 }' "$scratch/counts")
echo "$system_calls system calls for $calls calls"
((system_calls > 0 && 4 * system_calls < calls)) || fail "too many system calls"
