#!/usr/bin/env bash
# strace makes each flush slow, and then slow and failing. flush.py judges the order of the replies.
source "$(dirname "$0")/../support/lib.sh"
mkdir -m 777 "$scratch/export"
chmod 755 "$scratch"
install -m 666 /dev/null "$scratch/export/file"
flags=(--listen tcp://127.0.0.1:0 --export "$scratch/export" --state-dir "$scratch/state")
start_server rdmarpcd "${flags[@]}" # It makes the state file, which takes a flush that works.
stop_server

for mode in ok failing; do
  fault=delay_enter=200ms
  [[ $mode == ok ]] || fault+=:error=EIO
  runner=(strace -D -f -o "$scratch/trace" -e 'trace=/^(recv|send|pwrite|f(data)?sync)' -e "inject=fsync,fdatasync:$fault")
  start_server rdmarpcd "${flags[@]}"
  /usr/bin/python3 "$(dirname "$0")/flush.py" "${url##*:}" "$scratch/export" "$scratch/trace" "$mode"
  stop_server
done
