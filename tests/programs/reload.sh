#!/usr/bin/env bash
# SIGHUP and metrics, on IPv6 and two threads.
source "$(dirname "$0")/../support/lib.sh"
cd "$scratch"
mkdir -m 777 export
chmod 755 .
configure() {
  printf '%s\n' 'listen = ["iwarp://[::1]:0", "tcp://127.0.0.1:0"]' 'metrics.listen = "127.0.0.1:0"' \
    "state_dir = '$scratch/state'" "$@" >config
}
has_reloads() { [[ $(grep -cE 'reloaded|stays as it was' "$log") == "$1" ]]; }
reload() {
  configure "$@"
  kill -HUP "$server"
  wait_for has_reloads $((++reloads))
}
reloads=0
configure 'threads = 2'
start_server rdmarpcd --config config
wait_for grep -q ready "$log"
tcp=$(grep -oP 'listening on \Ktcp.*' "$log")

# A known load. The echo first asks for its grant, which is a Send but not a call.
rdmarpc ping "$url" --count 100 >/dev/null
rdmarpc ping "$tcp" --count 23 >/dev/null
expect 5 PROG_UNAVAIL rdmarpc ping "$url" --program 77
check_echo "$url" "$(random_file 100000)"
scrape() { curl -sS --noproxy '*' "$(grep -oP 'metrics are at \K.*' "$log")" >metrics; }
is_idle() { scrape && grep -qx 'rdmarpc_connections 0' metrics; }
wait_for is_idle
promtool check metrics <./metrics
while read -r line; do grep -qxF "rdmarpc_$line" metrics || fail "no '$line' in: $(grep -v '_bucket\| 0$' metrics)"; done <<'END'
calls_total{program="test",procedure="null"} 123
call_errors_total{program="test",procedure="null"} 0
call_duration_seconds_bucket{program="test",procedure="null",le="+Inf"} 123
calls_total{program="test",procedure="echo"} 1
call_errors_total{program="other",procedure="other"} 1
chunks_total{kind="read"} 1
chunks_total{kind="write"} 1
rdma_operations_total{kind="send"} 103
connections_accepted_total 4
END
expect 0 '^rdmarpc_wait_seconds_total.resource="peer_data". [0.]*[1-9]' cat metrics # The Read took some time.

# Fewer credits under load; and then more, for new connections.
"$bin/rdmarpc" bench "$url" --op mix --seconds 2 >/dev/null &
load=$!
has_grant() { rdmarpc status --json | meets ".connections[0] | .grant == $1 and (.calls_in_flight | numbers) <= $1"; }
wait_for has_grant 128
reload 'threads = 2' 'credits = 2'
wait_for has_grant 2
wait "$load" || fail "a call was dropped"
reload 'threads = 3' 'credits = 300' 'log_level = "debug"' 'poll = "1ms"'
expect_json '.credits == 300' rdmarpc ping "$url" --json
expect 0 'these changes need a restart: threads, poll$' cat "$log"
expect 0 'debug: .*connected' cat "$log"

# Exports come, change and go; a bad file changes nothing.
share=('[[export]]' "path = '$scratch/export'")
reload "${share[@]}" 'clients = ["::1"]'
rdmarpc cp config "$url$scratch/export"
expect 1 'no export for this client' rdmarpc ls "$tcp$scratch/export"
reload 'credits = 5' "${share[@]}" 'read_only = 1'
expect 0 'error: the configuration stays as it was: config:7: "export.read_only"' cat "$log"
expect 1 'stays as it was: config:7' rdmarpc reload
((++reloads))
expect 1 'problem daemon: its last reload was refused' rdmarpc doctor
reload 'credits = 5' '[[export]]' "path = '$scratch/state'"
expect_json '.credits == 128' rdmarpc ping "$url" --json
rdmarpc cp config "$url$scratch/export"
reload "${share[@]}" 'read_only = true'
expect 1 'Read-only' rdmarpc cp config "$url$scratch/export/other"
reload 'limits.connections = 1'
expect 1 'no export for this client' rdmarpc ls "$url$scratch/export"
scrape
promtool check metrics <./metrics
expect 0 'call_errors_total.program="nfs",procedure="create". 1$' cat metrics
stop_server
