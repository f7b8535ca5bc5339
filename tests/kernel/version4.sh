# shellcheck shell=bash disable=SC2154  # A part of lib.sh, which sets the variables.
# Linux's client of NFS version 4. The daemon has the standard ports, and is on the host side unless
# $on_server is "in_guest".
on_server="env"
locker=$project/tests/kernel/locker.py

# start_version4   sets $address, $exported and $log.
start_version4() {
  local flags=(--no-root-squash --lease 30s --allow "$GUEST_IP" --allow "$HOST_IP")
  if [[ $on_server == env ]]; then
    address=$HOST_IP exported=$scratch/export
    start_export "iwarp://$HOST_IP" --listen "tcp://$HOST_IP:2049" "${flags[@]}"
  else
    address=$GUEST_IP exported=/srv/ours
    start_guest_daemon rdmarpcd --listen "rdma://$GUEST_IP" --listen "tcp://$GUEST_IP:2049" \
      --export $exported --state-dir /dev/shm/state4 "${flags[@]}"
    log=$guest_log server=$guest_daemon
  fi
  wait_for grep -q ready "$log"
}

# mount_plainly PROTO   with no option but "rdma", or none at all.
mount_plainly() {
  guest "modprobe rpcrdma; mount $([[ $1 == tcp ]] || echo -o rdma) $address:$exported /mnt
         grep -q ' /mnt nfs4 .*vers=4.2,rsize=1048576,wsize=1048576,.*,proto=$1,' /proc/mounts"
}

version4_status() { $on_server "$bin/rdmarpc" status --json | meets ".nfs4 | $1"; }

# check_locks PROTO   Two clients and a local process, a callback, and a crash. /mnt is mounted.
check_locks() {
  local mark=$RDMA_VM_WORK/mark holder waiter
  # Each minor version is a client of its own.
  guest "mkdir -p /second; mount -o vers=4.1,$1 $address:$exported /second"
  $on_server python3 "$locker" hold "$exported/locked" "$mark.local" &
  holder=$!
  wait_for test -e "$mark.local"
  expect 0 taken guest "python3 $locker try /mnt/locked"
  guest "python3 $locker hold /mnt/locked $mark.first" &
  waiter=$!
  rm "$mark.local"
  wait "$holder"
  wait_for test -e "$mark.first"
  holder=$waiter
  expect 0 taken guest "python3 $locker try /second/locked"
  expect 0 taken $on_server python3 "$locker" try "$exported/locked"

  guest "python3 $locker hold /second/locked $mark.second" &
  waiter=$!
  wait_for version4_status '[.clients[].opens] == [1, 1]'
  $on_server kill -KILL "$server"
  [[ $on_server != env ]] || wait "$server" || true
  start_version4
  guest 'stat -f /mnt /second' >/dev/null # Sooner than their leases would tell them.
  wait_for grep -q 'all clients have reclaimed' "$log"
  version4_status '[.clients[] | select(.locks == 1) | .version] == ["4.2"]' || fail "the lock is lost"
  expect 0 taken guest "python3 $locker try /second/locked"
  expect 0 taken $on_server python3 "$locker" try "$exported/locked"
  expect 0 'locked": read-write, write lock on 0 to 9' $on_server "$bin/rdmarpc" status
  [[ ! -e $mark.second ]] || fail "two clients have the lock"
  rm "$mark.first"
  wait "$holder" || fail "the holder could not write"
  wait_for test -e "$mark.second"
  rm "$mark.second"
  wait "$waiter"
  guest 'rm /mnt/locked; umount /second'
}

# check_callback   A waiter is woken by a call over our iWARP, as tshark reads it. /mnt is mounted.
check_callback() {
  local mark=$RDMA_VM_WORK/mark holder waiter recorder
  python3 "$locker" hold "$exported/awaited" "$mark.local" &
  holder=$!
  wait_for test -e "$mark.local"
  tcpdump -i tap0 -Z root --immediate-mode -Uw "$scratch/callback.pcap" port 20049 2>"$scratch/tcpdump.log" &
  recorder=$!
  started+=("$recorder")
  wait_for grep -q listening "$scratch/tcpdump.log"
  guest 'umount /mnt' # tshark must see the connection begin.
  mount_plainly rdma
  guest "python3 $locker hold /mnt/awaited $mark.first" &
  waiter=$!
  wait_for version4_status '[.clients[].opens] == [1]'
  sleep 1
  rm "$mark.local"
  wait_for test -e "$mark.first"
  rm "$mark.first"
  wait "$holder" "$waiter"
  kill -INT "$recorder"
  wait "$recorder"
  expect 0 'CB_NOTIFY_LOCK' tshark -r "$scratch/callback.pcap" -Y 'rpcordma && rpc.msgtyp == 0 && tcp.srcport == 20049'
  expect 0 'CB_NOTIFY_LOCK' tshark -r "$scratch/callback.pcap" -Y 'rpcordma && rpc.msgtyp == 1 && tcp.dstport == 20049'
  rm "$exported/awaited"
}
