#!/usr/bin/env bash
# rdmarpc check on iwarp://: on our server, and on one whose replies are garbled.
source "$(dirname "$0")/../support/lib.sh"
here=$(dirname "$(readlink -f "$0")")
cd "$scratch"
chmod 755 .
mkdir -m 777 export
start_server rdmarpcd --listen iwarp://127.0.0.1:0 --listen 'iwarp://127.0.0.2:0?throttle=off' \
  --export export --no-root-squash --state-dir state
wait_for grep -q ready "$log"
unthrottled=$(grep -oP 'listening on \Kiwarp://127.0.0.2:\d+' "$log")
top=$url$scratch/export

rdmarpc check "$top" --faults --json >all
meets '(.checks | length >= 30 and all(.result == "pass" and .rfc > 0 and .section and .sent and .seen))
  and .counts.pass == (.checks | length) and .program == 100003
  and (.bench | map(.op) == ["null", "null", "read", "write"] and all(.calls > 0))' <all
meets ".versions.kernel == \"$(uname -r)\" and (.devices | type) == \"array\"" <all
silent ls -A export

# The manual lists every check, with its section.
jq -r '.checks[] | "| `\(.name)` | \(.rfc), \(.section) |"' all >rows
# shellcheck disable=SC2016  # Markdown's backquotes.
grep -oP '^\| `[a-z0-9-]+` \| \d+, [\d.]+ \|' "$here/../../docs/check.md" | diff rows -

# With no path it calls only procedure 0, and without --faults it sends nothing malformed.
rdmarpc check "$url" >text
expect 0 '^pass +RFC 8166 3\.3\.1 +full-window: .* -> 384 replies, with 128 calls in flight$' cat text
expect 0 '^pass .* read-stall: ' cat text
expect 0 '^skipped .* read-chunk: .* needs a writable NFS path' cat text
expect 0 '^bench +write of 1 MiB' cat text
lacks '^fail|unknown-version|small-write-chunk' text
expect 2 'needs --faults' rdmarpc check "$top" --only unknown-version
expect 0 'may upset a server in production' rdmarpc check --help

expect 1 '^fail: weakness +RFC 8166 3\.3\.1 +read-stall: .* replies stall behind a Read: 0 of 8' \
  rdmarpc check "$unthrottled" --only read-stall &
stall=$!

# The URL's settings never turn into a failure of the server.
mapfile -t every < <(jq -r '.checks[] | .name' all)
for query in 'mpa=1&inline=1024&invalidate=off' 'ird=0&credits=1'; do
  expect_json '.counts.skipped > 0' rdmarpc check "$top?$query" --faults --json "${every[@]/#/--only=}"
done

expect 2 'no-such' rdmarpc check "$url" --only no-such
expect 2 'is for RPC-over-RDMA' rdmarpc check tcp://127.0.0.1:1
expect 2 'bad URL' rdmarpc check "$url/a%zz"
expect 5 'PROG_UNAVAIL' rdmarpc check "$url" --program 7
expect 1 'cannot find .*absent' rdmarpc check "$top/absent"
silent ls -A export

# A reader that has had enough must not leave the directory behind.
{ env --default-signal=PIPE "$bin/rdmarpc" check "$top" || echo $? >status; } | head -1 >/dev/null
expect 0 '^141$' cat status
silent ls -A export

/usr/bin/python3 -B "$here/other_servers.py" "$bin/rdmarpc" "${url##*:}" "$scratch/export" "${every[@]}"
wait "$stall"

kill -STOP "$server"
expect 4 'timed out' rdmarpc check "$url" --timeout 0.2
kill -CONT "$server"
stop_server
expect 3 'refused' rdmarpc check "$url"
