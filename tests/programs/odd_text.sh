#!/usr/bin/env bash
# Bytes that are not text, from a peer, a file or a flag, reach no log or terminal as they are.
source "$(dirname "$0")/../support/lib.sh"
cd "$scratch"
mkdir -m 777 export
chmod 755 .
odd=$'caf\xe9\e[2J\xf0\x9f'

is_text() { iconv -f UTF-8 -t UTF-8 "$1" >/dev/null && lacks $'\e' "$1"; }

# refused COMMAND...   it must end by itself with an error, and say so in text.
refused() {
  local status=0
  "$@" >said 2>&1 || status=$?
  if ((status == 0 || status >= 126)) || [[ ! -s said ]] || ! is_text said; then
    fail "'${*@Q}' gave status $status: $(cat -v said)"
  fi
}

start_daemon() {
  printf '%s\n' 'listen = ["tcp://127.0.0.1:0"]' "state_dir = '$scratch/state'" \
    '[[export]]' "path = '$scratch/export'" >config
  start_server rdmarpcd --config config
  wait_for grep -q ready "$log"
}

from_a_peer() {
  start_daemon
  refused rdmarpc ls "$url/caf%E9"
  refused rdmarpc ls "$url$scratch/export/caf%E9%1B%F0%9F"
  rdmarpc ping "$url" >/dev/null
  is_text "$log" || fail "the log is not text"
  stop_server
}

from_a_file() {
  start_daemon
  printf '# Serv\xe9\n' >>config
  refused rdmarpc reload
  expect 0 'config:5: "# Serv\\xe9"' cat "$log"
  refused "$bin/rdmarpcd" --check --config config
  rdmarpc ping "$url" >/dev/null
  is_text "$log" || fail "the log is not text"
  stop_server
}

from_a_flag() {
  local flag command
  for flag in --config --listen --export --allow --memory --log-level --credits; do
    refused "$bin/rdmarpcd" --check "$flag" "$odd"
  done
  refused "$bin/rdmarpcd" "--$odd"
  for command in ping ls bench; do
    refused rdmarpc "$command" "$odd"
    refused rdmarpc "$command" "tcp://127.0.0.1:1/?$odd=1"
  done
  refused rdmarpc "$odd"
  refused rdmarpc cp "$odd" "$odd"
  refused rdmarpc echo tcp://127.0.0.1:1 "$odd" --output "$odd"
  refused rdmarpc status --admin-socket "$odd"
}

# A second argument picks one of these.
for check in ${2:-from_a_peer from_a_file from_a_flag}; do "$check"; done
