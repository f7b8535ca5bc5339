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
  (wait_for grep -q 'listening on' "$log") || fail "$1 said: $(cat "$log")"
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

# meets CONDITION   judges the JSON on standard input. "jq -e" alone would pass if there were none.
meets() { jq -en "input | ($1)" >/dev/null; }

# passes COMMAND...   runs Catch2 tests. Version 2 succeeds when its filter matches none.
passes() { expect 0 'All tests passed' "$@"; }

# expect_json CONDITION COMMAND...
expect_json() {
  local output
  output=$("${@:2}") || fail "'${*:2}' failed: $output"
  meets "$1" <<<"$output" || fail "'${*:2}' does not meet $1: $output"
}

# check_echo URL FILE
check_echo() {
  rdmarpc echo "$1" "$2" --output "$scratch/returned"
  cmp "$2" "$scratch/returned"
  rm "$scratch/returned"
}

# lacks PATTERN FILE   unlike "! grep", this fails if the file cannot be read.
lacks() {
  local status=0
  grep -E -A20 -- "$1" "$2" >&2 || status=$?
  ((status == 1))
}

# silent COMMAND...   must succeed, and print nothing.
silent() {
  local output
  output=$("$@" 2>&1) || fail "'$*' failed: $output"
  [[ -z $output ]] || fail "'$*' said: $output"
}

# snapshot_project FOLDER   makes a git repository of the checkout as it is now, committed or not.
snapshot_project() {
  mkdir "$1"
  tar -C "$support/../.." --exclude ./build --exclude ./.git -c . | tar -C "$1" -x
  git -C "$1" init -qb main
  git -C "$1" add -A
  git -C "$1" -c user.name=test -c user.email=test@localhost commit -qm snapshot
}

# commands_in PAGE HEADING   prints the shell blocks of one section of the manual.
commands_in() {
  awk -v heading="$2" '
    /^```/ { in_block = !in_block; is_shell = $0 == "```sh"; next }
    !in_block && /^#/ { in_section = $0 == heading }
    in_section && is_shell { print; found = 1 }
    END { exit !found }' "$1" || fail "$1 has no commands under '$2'"
}

# bootstrap_debian RELEASE ROOT [FLAG]...   makes a minimal Debian, from this machine's mirror.
bootstrap_debian() {
  local mirror
  # shellcheck disable=SC2016  # apt expands it.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ $mirror ]] || fail "apt knows no mirror of Debian; run apt-get update"
  apt-config dump | sed -n '/^Acquire::.*Proxy/p' >"$scratch/apt.conf"
  chmod 755 "$scratch"
  mmdebstrap --quiet --variant=apt --aptopt="$scratch/apt.conf" "${@:3}" "$1" "$2" "$mirror"
}

# random_file BYTES   prints its path.
random_file() {
  head -c "$1" /dev/urandom >"$scratch/$1.bin"
  echo "$scratch/$1.bin"
}
