#!/usr/bin/env bash
# ping, echo and bench as an ordinary user runs them, with their errors and exit codes.
source "$(dirname "$0")/../support/lib.sh"
drop_privileges
cd "$scratch"

start_server rdmarpcd --listen iwarp://127.0.0.1:0 --listen tcp://127.0.0.1:0 --credits 200
tcp=$(grep -oP 'listening on \Ktcp.*' "$log")

expect 0 'credits +200' rdmarpc ping "$url"
expect_json '.crc and .ird == 128 and .inline_call_bytes == 4096 and .remote_invalidation and .replies == 3' \
  rdmarpc ping "$url" --count 3 --json
expect_json '.crc == false and .ird == 4 and .inline_reply_bytes == 2048 and .credits == 32' \
  rdmarpc ping "$url?crc=off&ird=4&inline=2048&credits=32" --json

for size in 0 1 4097 524288 5000001; do
  file=$(random_file "$size")
  for target in "$url" "$url?crc=off&segment=4096&ird=1" "$tcp"; do check_echo "$target" "$file"; done
done
rdmarpc echo "$url" - --output - <"$file" | cat >piped
cmp "$file" piped
rdmarpc echo "$url" "$file" --output own
ln -s own link
rdmarpc echo "$url" own --output link
[[ -L link ]] || fail "the symbolic link was replaced"
cmp "$file" own
ln -s made dangling
rdmarpc echo "$url" "$file" --output dangling
cmp "$file" made
echo first >appended
"$bin/rdmarpc" echo "$url" - --output /dev/stdout <<<second >>appended
[[ $(cat appended) == $'first\nsecond' ]] || fail "/dev/stdout was not appended to"
expect 0 '\[#* *\] +[0-9]+%' script -qec "${runner[*]} $bin/rdmarpc echo $url $file -o /dev/null" /dev/null
rdmarpc echo "$url" "$file" -o /dev/null 2>&1 | cat >said
lacks % said || fail "a progress bar went to a pipe"

for op in null read write mix; do
  expect_json '.calls_per_s > 0 and (.bytes_per_s > 0) == (.op != "null") and
               .latency_us.p50 > 0 and .latency_us.p50 <= .latency_us.p99 and .latency_us.p99 <= .latency_us.p999' \
    rdmarpc bench "$url" --op "$op" --seconds 0.1 --poll-us 20 --json
done
expect 0 'write of 64 KiB, depth 300' rdmarpc bench "$tcp" --op write --size 64k --depth 300 --seconds 0.1

expect 1 'cannot open "missing\\n": No such file' rdmarpc echo "$url" $'missing\n' -o out
expect 1 'cannot read ".": Is a directory' rdmarpc echo "$url" . -o out
expect 1 'cannot create "no/out": No such file' rdmarpc echo "$url" "$file" -o no/out
expect 1 'No space left' rdmarpc echo "$url" "$file" -o /dev/full
expect 1 'ERR_CHUNK' rdmarpc echo "$url?ird=0" "$file" -o out
expect 2 'no setting "crs"' rdmarpc ping "$url?crs=off"
expect 2 'not in range' rdmarpc bench "$url" --op read --size 1GiB
expect 2 'needs --op' rdmarpc bench "$url" --size 1MiB
expect 2 'not in range' rdmarpc bench "$url" --poll-us 10000001
expect 2 'must start with iwarp://' "$bin/rdmarpcd" --listen localhost
expect 2 "a client's settings" "$bin/rdmarpcd" --listen 'iwarp://127.0.0.1:0?ird=3'
expect 2 'not expected: pong' rdmarpc pong
expect 1 'Address already in use' "$bin/rdmarpcd" --listen "$url"
expect 3 'may be full, not speak iWARP' rdmarpc ping "iwarp://${tcp#tcp://}"
expect 5 'PROG_UNAVAIL' rdmarpc ping "$url" --program 100003 --version 3
expect 5 'versions 1 to 1' rdmarpc ping "$url" --version 2
if [[ ! -d /sys/class/infiniband ]]; then
  expect 3 'no RDMA device.*iwarp://' rdmarpc ping rdma://127.0.0.1
  expect 1 'no RDMA device.*iwarp://' "$bin/rdmarpcd" --listen rdma://127.0.0.1
fi

kill -STOP "$server"
expect 4 'timed out' rdmarpc ping "$url" --timeout 0.2
expect 4 'did not answer in time' rdmarpc ping "$tcp" --timeout 0.2
kill -CONT "$server"

# An interrupted echo, and one that loses its server, leave the old file alone.
echo old >kept
chmod 666 kept
has_partial_file() { [[ $(find . -name '.rdmarpc-*' -size +0) ]]; }
for ending in signal server; do
  { head -c 4M /dev/zero; wait_for test -e "$ending.done"; head -c 1M /dev/zero; } |
    "${runner[@]}" "$bin/rdmarpc" echo "$url" - -o kept --timeout 1 &
  client=$!
  wait_for has_partial_file
  if [[ $ending == signal ]]; then kill -TERM "$client"; else stop_server; fi
  touch "$ending.done"
  status=0
  wait "$client" || status=$?
  [[ $ending:$status =~ signal:143|server:[37] ]] || fail "echo ended with status $status"
  [[ $(cat kept) == old ]] || fail "the old file was changed"
  ! has_partial_file || fail "a partial file was left"
done
grep -q 'stopping on SIGTERM' "$log" || fail "the stop was not logged"
expect 3 'Connection refused' rdmarpc ping "$url"

start_server lying_server
expect 6 'wrong data' rdmarpc echo "$url" "$file" -o out
expect 6 'wrong data' rdmarpc bench "$url" --op read
[[ ! -e out ]] || fail "a failed echo left its output"
