#!/usr/bin/env bash
# A copy that is suspended for longer than its timeout goes on when it resumes.
source "$(dirname "$0")/../support/lib.sh"
cd "$scratch"
mkdir -m 777 export
chmod 755 .
file=$(random_file 20M)
cp "$file" export/old

# suspend_copy FROM TO   the copy is suspended while it waits for the server.
suspend_copy() {
  rm -f pipe
  mkfifo pipe
  if [[ $1 == - ]]; then
    "$bin/rdmarpc" cp --timeout 2 "$@" <pipe &
    exec {pipe}>pipe
    head -c 1M "$file" >&"$pipe"
  else
    "$bin/rdmarpc" cp --timeout 2 "$@" >pipe &
    exec {pipe}<pipe
    head -c 1M <&"$pipe" >back
  fi
  local copy=$!
  started+=("$copy")
  kill -STOP "$server"
  if [[ $1 == - ]]; then tail -c +$((1024 * 1024 + 1)) "$file" >&"$pipe" & else cat <&"$pipe" >>back & fi
  exec {pipe}>&-
  sleep 0.5
  kill -STOP "$copy"
  kill -CONT "$server"
  sleep 3
  kill -CONT "$copy"
  wait "$copy" || fail "the copy from $1 failed"
  wait $!
}

start_server rdmarpcd --listen iwarp://127.0.0.1:0 --listen tcp://127.0.0.1:0 --export export --state-dir state
wait_for grep -q ready "$log"
suspend_copy - "$url$scratch/export/new"
cmp "$file" export/new
suspend_copy "$url$scratch/export/old" -
cmp "$file" back
stop_server
