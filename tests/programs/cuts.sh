#!/usr/bin/env bash
# rdmarpc cp through 100 cuts, in each direction. RDMARPC_TEST_MIB sets the file's size.
source "$(dirname "$0")/../support/lib.sh"
bytes=$((${RDMARPC_TEST_MIB:-256} << 20))
file=$(random_file "$bytes")
mkdir -m 777 "$scratch/export"
chmod 755 "$scratch"
start_server rdmarpcd --listen iwarp://127.0.0.1:0 --listen tcp://127.0.0.1:0 --export "$scratch/export" \
  --state-dir "$scratch/state"

# copy_with_cuts URL FROM TO   an @ stands for the URL.
copy_with_cuts() {
  start_relay "$1" --cuts 100 --every $((bytes / 105))
  rdmarpc cp "${2/@/$relayed}" "${3/@/$relayed}"
  cmp "$file" "${3#@}"
  [[ $(grep -c cut "$relay_log") == 100 ]] || fail "there were $(grep -c cut "$relay_log") cuts"
}

wait_for grep -q ready "$log"
while read -r url; do
  copy_with_cuts "$url" "$file" "@$scratch/export/copy"
  copy_with_cuts "$url" "@$scratch/export/copy" "$scratch/back"
  rm "$scratch/export/copy" "$scratch/back"
done < <(grep -oP 'listening on \K.*' "$log")
silent ls -A "$scratch/export" # Nothing was left behind.
stop_server
expect 0 ' [1-9][0-9]* of them answered from the reply cache' cat "$log"
