# shellcheck shell=bash
# For the scripts that test the programs. They take the folder of the binaries as their argument.
set -euo pipefail

bin=$(readlink -f "$1")
support=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
scratch=$(mktemp -d)
export RUNTIME_DIRECTORY=$scratch # For the admin socket.
started=()
runner=() # What each program is run under.

clean_up() {
  local pid
  exec 2>/dev/null # Or bash would report each kill.
  for pid in "${started[@]}"; do kill -KILL "$pid" || true; done
  rm -rf "$scratch"
}
trap clean_up EXIT

fail() { echo "FAILED: $*" >&2; exit 1; }
rdmarpc() { "${runner[@]}" "$bin/rdmarpc" "$@"; }

# Root's privileges must not be what makes a test pass.
drop_privileges() {
  ((EUID == 0)) || return 0
  cp "$bin"/{rdmarpc,rdmarpcd,lying_server} "$scratch"
  bin=$scratch
  chmod 777 "$scratch"
  runner=(setpriv --reuid 65534 --regid 65534 --clear-groups)
}

# wait_for COMMAND...
wait_for() {
  for _ in $(seq 600); do
    "$@" && return
    sleep 0.05
  done
  fail "gave up waiting for: $*"
}

# start_server PROGRAM [FLAG]...   sets $server (its process), $log and $url (its first listener).
start_server() {
  log=$(mktemp -p "$scratch")
  "${runner[@]}" "$bin/$1" "${@:2}" 2>"$log" &
  server=$!
  started+=("$server")
  wait_for grep -q 'listening on' "$log"
  # shellcheck disable=SC2034
  url=$(grep -m1 -oP 'listening on \K.*' "$log")
}

# start_relay URL [FLAG]...   sets $relayed, the URL through it, and $relay_log.
start_relay() {
  local host=${1#*//}
  relay_log=$(mktemp -p "$scratch")
  "$support/relay.py" "${host%:*}" "${1##*:}" "${@:2}" >"$relay_log" &
  started+=($!)
  wait_for test -s "$relay_log"
  # shellcheck disable=SC2034
  relayed=${1%:*}:$(head -1 "$relay_log")
}

stop_server() {
  kill -TERM "$server"
  wait "$server" || fail "the daemon ended with status $?: $(cat "$log")"
}

# expect STATUS PATTERN COMMAND...   checks the exit status and the output.
expect() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" ]] || fail "'${*:3}' gave status $status, not $1: $output"
  grep -qE -- "$2" <<<"$output" || fail "'${*:3}' did not say '$2': $output"
}

# expect_json CONDITION COMMAND...
expect_json() {
  local output
  output=$("${@:2}") || fail "'${*:2}' failed: $output"
  jq -e "$1" <<<"$output" >/dev/null || fail "'${*:2}' does not meet $1: $output"
}

# check_echo URL FILE
check_echo() {
  rdmarpc echo "$1" "$2" --output "$scratch/returned"
  cmp "$2" "$scratch/returned"
  rm "$scratch/returned"
}

# random_file BYTES   prints its path.
random_file() {
  head -c "$1" /dev/urandom >"$scratch/$1.bin"
  echo "$scratch/$1.bin"
}
