#!/usr/bin/env bash
# A host whose cable is pulled sends neither FIN nor RST.
source "$(dirname "$0")/../support/namespace.sh"
unshare --net sleep 600 &
host=$!
started+=("$host")
on_host() { nsenter --net="/proc/$host/ns/net" "$@"; }
has_own_network() { [[ $(readlink "/proc/$host/ns/net") != "$(readlink /proc/self/ns/net)" ]]; }
wait_for has_own_network
ip link add near type veth peer name far netns "$host"
ip addr add 192.0.2.1/24 dev near
ip link set near up
on_host ip addr add 192.0.2.2/24 dev far
on_host ip link set far up

echo 'limits.peer_timeout = "3s"' >"$scratch/config"
start_server rdmarpcd --config "$scratch/config" --log-level debug --listen tcp://192.0.2.1:7000 --listen iwarp://192.0.2.1
wait_for grep -q ready "$log"
exec {idle}<>/dev/tcp/192.0.2.1/7000
nsenter --net="/proc/$host/ns/net" bash -c 'exec 3<>/dev/tcp/192.0.2.1/7000; exec sleep 600' &
started+=($!)
nsenter --net="/proc/$host/ns/net" "$bin/rdmarpc" bench iwarp://192.0.2.1 --op write --depth 4 --seconds 600 &
started+=($!)
count_is() { [[ $(grep -c "$2" "$log") == "$1" ]]; }
wait_for count_is 2 '192.0.2.2:.*: connected'
on_host ip addr flush dev far
wait_for count_is 2 '192.0.2.2:.*: disconnected'
sleep 2
count_is 0 '192.0.2.1:.*: disconnected' || fail "an idle client was dropped: $(cat "$log")"
exec {idle}>&-
stop_server
