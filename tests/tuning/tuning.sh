#!/usr/bin/env bash
# The daemon's cpus and limit on pinned memory, and a client's source address.
source "$(dirname "$0")/../support/lib.sh"
cd "$scratch"
mkdir -m 777 data

for list in '' 1-0 '0,' 0-1024 one '0 1' -1; do
  echo "cpus = '$list'" >bad.toml
  expect 2 'bad.toml:1: "cpus": must be "near", "all", or a list' "$bin/rdmarpcd" --config bad.toml --check
done
expect 2 'may use no processor of 1023' "$bin/rdmarpcd" --cpus 1023

cpu=$(grep -oP 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)
cat >good.toml <<END
listen = ["tcp://127.0.0.1:0"]
cpus = "$cpu, 1022-1023"
huge_pages = true
state_dir = "$scratch/state"
limits.pinned_memory = "1GiB"
[[export]]
path = "$scratch/data"
clients = ["127.0.0.7"]
END
start_server rdmarpcd --config good.toml
wait_for grep -q ready "$log"
expect 0 'may use only 1 of' cat "$log"
expect 0 'threads: 1$' cat "$log"
[[ $(grep -hoP 'Cpus_allowed_list:\s*\K.*' /proc/"$server"/task/*/status | sort -u) == "$cpu" ]] ||
  fail "a thread may run elsewhere"
expect_json '.memory | .pinned_bytes == 0 and .pinned_limit_bytes == 1073741824' rdmarpc status --json
sed -i 's/1GiB/2GiB/; s/^cpus.*/cpus = "all"/' good.toml
rdmarpc reload >/dev/null
expect_json '.memory.pinned_limit_bytes == 2147483648 and .reloads.needs_restart == ["cpus"]' \
  rdmarpc status --json

# MOUNT, on a connection of its own, must come from that address too.
file=$(random_file 3000000)
rdmarpc cp "$file" "$url$scratch/data/copy?credits=8&source=127.0.0.7" --mount-port "${url##*:}"
cmp "$file" data/copy
expect 1 . rdmarpc ls "$url$scratch/data"
stop_server
