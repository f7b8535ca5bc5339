#!/usr/bin/env bash
# Two daemons have one directory and one key. A copy each way survives SIGKILL of either, and of
# each in turn.
source "$(dirname "$0")/../support/namespace.sh"
cd "$scratch"
mkdir -m 777 export
mkdir local
chmod 755 .
bytes=$((${RDMARPC_TEST_MIB:-96} << 20))
original=$(random_file "$bytes")
daemons=()
addresses=(127.0.0.1:7000 127.0.0.2:7000)

start_daemon() {
  start_server rdmarpcd --listen "iwarp://${addresses[$1]}" --listen tcp://127.0.0.1:0 \
    --export export --state-dir state --admin-socket "admin-$1.socket"
  daemons[$1]=$server
}
has_grown_to() { (($(stat -c %s "$1"/.rdmarpc-* 2>/dev/null || echo 0) >= $2)); }

# survives DIRECTORY FROM TO VICTIM...   The copy goes on in steps, so that no kill comes too late.
survives() {
  local client victim step=0
  "$bin/rdmarpc" cp "$2" "$3" &
  client=$!
  started+=("$client")
  for victim in "${@:4}"; do
    step=$((step + 1))
    for _ in {1..20000}; do
      kill -STOP "$client"
      ! has_grown_to "$1" $((step * bytes / 4)) || break
      kill -CONT "$client"
      sleep 0.002
    done
    has_grown_to "$1" 1 || fail "the copy was over before the kill"
    ((step == 1)) || start_daemon $((1 - victim))
    kill -KILL "${daemons[victim]}"
    wait "${daemons[victim]}" 2>/dev/null || true
    kill -CONT "$client"
  done
  wait "$client" || fail "the copy failed when daemons ${*:4} were killed"
  cmp "$original" "$1/copy"
  [[ $(ls -A "$1") == copy ]] || fail "a temporary file was left"
  start_daemon "$victim"
}

start_daemon 0
start_daemon 1
both=iwarp://${addresses[0]},${addresses[1]}$scratch/export
for victims in 0 1 '0 1' '1 0'; do
  rm -f {export,local}/copy
  read -ra order <<<"$victims"
  survives export "$original" "$both/copy" "${order[@]}"
  survives local "$both/copy" local/copy "${order[@]}"
done

# Names are changed too while a daemon dies.
mkdir -p tree/{1..30}
for folder in tree/*; do touch "$folder"/{1..30}; ln -s 1 "$folder/link"; ln "$folder"/{2,second}; done
rdmarpc cp -rp tree "$both" &
client=$!
until compgen -G 'export/tree/*/1' >/dev/null || ! kill -0 "$client"; do :; done
kill -KILL "${daemons[0]}"
wait "${daemons[0]}" 2>/dev/null || true
wait "$client" || fail "the tree's copy failed"
diff -r --no-dereference tree export/tree
