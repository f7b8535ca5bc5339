#!/usr/bin/env bash
# 1 GiB returns unchanged, in the memory that 16 MiB takes.
source "$(dirname "$0")/../support/lib.sh"
drop_privileges
start_server rdmarpcd --listen iwarp://127.0.0.1:0

declare -A client_kib server_kib
for size in 16M 1G; do
  file=$(random_file "$size")
  /usr/bin/time -f %M -o "$scratch/peak" "${runner[@]}" "$bin/rdmarpc" echo "$url" "$file" --output "$scratch/out"
  cmp "$file" "$scratch/out"
  client_kib[$size]=$(cat "$scratch/peak")
  server_kib[$size]=$(awk '/VmHWM/ { print $2 }' "/proc/$server/status")
  echo "$size: peak of ${client_kib[$size]} KiB in the client, ${server_kib[$size]} KiB in the daemon"
done
((client_kib[1G] * 2 < client_kib[16M] * 3)) || fail "the client's memory grew with the file"
((server_kib[1G] * 2 < server_kib[16M] * 3)) || fail "the daemon's memory grew with the file"
stop_server

# A new daemon, since buffers that the last one is about to return would move the cap.
start_server rdmarpcd --listen iwarp://127.0.0.1:0
leave_mib() {
  local kib
  kib=$(awk '/VmSize/ { print $2 }' "/proc/$server/status")
  "${runner[@]}" prlimit --pid "$server" --as=$(((kib + $1 * 1024) * 1024)):
}
# A call that there is no memory for costs that connection alone.
leave_mib 12
expect 7 'lost the connection' rdmarpc bench "$url" --op write --size 16MiB
grep -q 'out of memory for 1[0-9]\{7\} bytes' "$log" || fail "the cause was not logged"
expect 0 '1 reply' rdmarpc ping "$url"
stop_server
