#!/usr/bin/env bash
# Each check fails on a server that has its fault, and none on one that only differs from ours.
source "$(dirname "$0")/../support/lib.sh"
mkdir -m 777 "$scratch/export"
start_server rdmarpcd --listen iwarp://127.0.0.1:0 --export "$scratch/export" --no-root-squash \
  --state-dir "$scratch/state"
wait_for grep -q ready "$log"
/usr/bin/python3 -B "$(dirname "$0")/other_servers.py" "$bin/rdmarpc" "${url##*:}" "$scratch/export"
stop_server
