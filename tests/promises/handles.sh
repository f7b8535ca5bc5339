#!/usr/bin/env bash
# Today's daemon opens the handle-key and the file handles that the released one made.
source "$(dirname "$0")/lib.sh"
chmod 777 .
cp -r "$released/bin" old
cp -r "$today/bin" new

# check_handles FOLDER
check_handles() {
  local export=$scratch/$1/export
  local flags=(--listen tcp://127.0.0.1:0 --export "$export" --state-dir "$1/state" --no-root-squash)
  "${runner[@]}" mkdir -p "$export/a/b"
  echo first >"$export/top"
  echo second >"$export/a/b/deep"

  bin=$scratch/old
  start_server rdmarpcd "${flags[@]}"
  /usr/bin/python3 "$here/handles.py" "${url##*:}" look-up "$export" top a/b/deep >handles
  stop_server
  cp "$1/state/handle-key" key

  bin=$scratch/new
  start_server rdmarpcd "${flags[@]}"
  xargs /usr/bin/python3 "$here/handles.py" "${url##*:}" read <handles | diff - <(printf '%s\n' first second)
  # Linux takes a new handle for the same name to mean that the file was replaced.
  /usr/bin/python3 "$here/handles.py" "${url##*:}" look-up "$export" top a/b/deep | diff handles -
  stop_server
  cmp key "$1/state/handle-key"
}

check_handles own
if ((EUID == 0)); then # Without privileges, the daemon finds a handle's file in another way.
  runner=(setpriv --reuid 65534 --regid 65534 --clear-groups)
  check_handles ordinary
fi
