#!/usr/bin/env bash
# Every flag, key, JSON field and metric that the released programs show, today's show too. Both run
# on the released example configuration, with every key in it set.
source "$(dirname "$0")/lib.sh"
mkdir -m 777 export
sed -E "s/^#([a-z[])/\1/; s|\"/srv\"|\"$scratch/export\"|; s#\"/(var/lib|run)/rdmarpc#\"$scratch/state#; s/:(20049|9549)\"/:0\"/" \
  "$released_source/config/rdmarpcd.toml" >all.toml
expect 0 "^admin_socket = \"$scratch/state/admin.sock\"" cat all.toml
admin=(--admin-socket "$scratch/state/admin.sock")

# flags_of NAME COMMAND...
flags_of() { "${@:2}" --help | grep -oP '^  \K-\S+' | grep -oP '(^|,)\K--?\w[\w-]*' | sed "s/^/flag: $1 /"; }

# fields_of COMMAND [ARGUMENT]...   prints the path and the type of each value.
fields_of() {
  rdmarpc "$@" --json |
    jq -r 'paths as $path | getpath($path) | select(. != null) | "\($path | map(strings) | join(".")) \(type)"' |
    sed "s/^/field: $1 /" | grep .
}

has_status() { rdmarpc status "${admin[@]}" --json | meets "$1"; }

# names_of PREFIX
names_of() {
  local command
  bin=$1/bin
  flags_of rdmarpcd "$bin/rdmarpcd"
  flags_of rdmarpc rdmarpc
  for command in ls cp ping echo bench status reload doctor; do flags_of "$command" rdmarpc "$command"; done

  "$bin/rdmarpcd" --config "$released_source/config/rdmarpcd.toml" --check >/dev/null
  start_server rdmarpcd --config all.toml --listen iwarp://127.0.0.1:0 --listen tcp://127.0.0.1:0
  wait_for grep -q ready "$log"
  rdmarpc cp all.toml "$url$scratch/export"
  ln -sf all.toml export/link
  fields_of ls "$url$scratch/export"
  fields_of ping "$url?credits=8&inline=2048&ird=4&segment=4096&invalidate=on&crc=on&mpa=2"
  fields_of bench "$url" --op mix --seconds 0.1
  fields_of doctor "${admin[@]}" || [[ $? == 1 ]] # A problem with this machine is no matter here.

  # A call that waits fills in the most fields.
  /usr/bin/python3 "$released_source/tests/programs/stall.py" "${url##*:}" write 65536 &
  started+=($!)
  wait_for has_status '.connections | any(.oldest_call.waiting_for == "read_depth")'
  fields_of status "${admin[@]}"

  # Types, and series with their labels. Which calls "cp" and "bench" make is not promised.
  curl -sSf --noproxy '*' "$(grep -oP 'metrics are at \K.*' "$log")" |
    sed -E '/^# HELP/d; /^#/!s/ \S+$//; s/(procedure|le)="[^"]*"/\1/g; s/^/metric: /'
  kill "${started[-1]}"
  stop_server
}

names_of "$released" >released.names
names_of "$today" >today.names
for kind in 'flag: cp -r' 'field: status connections.oldest_call.procedure' 'field: doctor verdict' 'metric: rdmarpc_calls_total'; do
  expect 0 "^$kind" cat released.names
done
sort -uo released.names{,}
sort -uo today.names{,}
gone=$(comm -23 released.names today.names)
[[ -z $gone ]] || fail "these have gone:"$'\n'"$gone"
echo "$(wc -l <released.names) names are still there"
