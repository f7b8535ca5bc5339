#!/usr/bin/env bash
# Two daemons on one GlusterFS volume, each on a host of its own. They are set up as the manual says.
source "$(dirname "$0")/lib.sh"
cd "$scratch"
chmod 755 .
moving=192.0.2.100
mkdir -p storage log /var/lib/glusterd
mount -t tmpfs run /run
mount -t tmpfs state /var/lib/glusterd
mount --bind log /var/log/glusterfs
truncate -s 4G disk.img
mkfs.xfs -q disk.img
mount -o loop disk.img storage
end_hosts() {
  local pid
  for pid in $(ip netns pids one) $(ip netns pids two) $(ip netns pids bricks); do kill -KILL "$pid" || true; done
  umount -l "$scratch/storage"
}
trap 'end_hosts; clean_up' EXIT

ip link add lan type bridge
ip addr flush dev tap0
ip link set tap0 master lan
ip addr add "$HOST_IP/24" dev lan
ip link set lan up
declare -A address=([one]=192.0.2.11 [two]=192.0.2.12 [bricks]=192.0.2.13) daemon=() view=()
for host in "${!address[@]}"; do
  ip netns add "$host"
  ip link add "$host" master lan up type veth peer name eth0 netns "$host"
  ip -n "$host" addr add "${address[$host]}/24" dev eth0
  for device in lo eth0; do ip -n "$host" link set "$device" up; done
done

on_bricks() { nsenter --net=/run/netns/bricks "$@"; }
on_bricks glusterd
wait_for on_bricks gluster volume list &>/dev/null
on_bricks gluster --mode=script volume create data "${address[bricks]}:$scratch/storage/"{a,b} force
on_bricks gluster volume start data

# Each host has the volume at the same path, in a table of mounts of its own.
mkdir data
for host in one two; do
  ip netns exec "$host" sleep 3600 &
  view[$host]=$!
  wait_for test "/proc/$!/ns/net" -ef "/run/netns/$host"
  wait_for grep -q sleep "/proc/$!/comm"
  nsenter -t "$!" -n -m mount -t glusterfs -o acl,attribute-timeout=0,entry-timeout=0 "${address[bricks]}:/data" "$scratch/data"
done
on() { nsenter -t "${view[$1]}" -n -m "${@:2}"; }
start_on() {
  runner=(nsenter -t "${view[$1]}" -n -m)
  start_server rdmarpcd --listen iwarp://0.0.0.0 --export "$scratch/data" --stable-inodes --no-root-squash \
    --allow 192.0.2.0/24 --state-dir "$scratch/state-$1" --admin-socket "$scratch/$1.sock"
  runner=()
  daemon[$1]=$server
  wait_for grep -q ready "$log"
}
lose() {
  kill -KILL "${daemon[$1]}"
  wait "${daemon[$1]}" 2>/dev/null || true
}
has_moved() { rdmarpc status --admin-socket "$1.sock" --json | meets ".exports[0].$2 > 8000000"; }
start_on one
cp -a state-one state-two
start_on two

echo "Our client"
both=iwarp://${address[one]},${address[two]}$scratch/data
big=$(random_file 400M)
for host in one two; do
  for counter in written_bytes read_bytes; do
    lose "$host"
    start_on "$host" # Its counts start again.
    rm -f back
    if [[ $counter == read_bytes ]]; then ends=("$both/$host" back); else ends=("$big" "$both/$host"); fi
    "$bin/rdmarpc" cp "${ends[@]}" &
    copy=$!
    wait_for has_moved "$host" "$counter"
    kill -0 "$copy"
    lose "$host"
    wait "$copy" || fail "the copy did not survive the loss of $host"
    start_on "$host"
  done
  cmp "$big" back
  on "$host" cmp "$big" "$scratch/data/$host"
done

echo "Linux"
guest 'guest-device siw; modprobe rpcrdma; head -c 64M /dev/urandom >/dev/shm/big'
ip -n one addr add "$moving/24" dev eth0
lose one
start_on one
guest "mount -t nfs -o vers=3,proto=rdma,port=20049,mountproto=tcp,mountport=20048,nolock $moving:$scratch/data /mnt
       cp -r $project/config /mnt/tree; mkdir /mnt/many; cd /mnt/many; touch name-{1..600}"
# The file and the working directory stay in use, by their handles.
guest "echo 4000000 >/proc/sys/vm/dirty_background_bytes; cd /mnt/tree; exec 3>copy; cat /dev/shm/big >&3
       until test -e $RDMA_VM_WORK/moved; do sleep 0.1; done
       cat /dev/shm/big >&3; sync copy; exec 3>&-; diff -r -x copy $project/config ." &
writer=$!
wait_for has_moved one written_bytes
lose one
ip -n one addr del "$moving/24" dev eth0
ip -n two addr add "$moving/24" dev eth0
ip netns exec two busybox arping -q -U -c 2 -I eth0 "$moving"
touch "$RDMA_VM_WORK/moved"
wait "$writer" || fail "the mount did not survive"
[[ $(guest 'cat /dev/shm/big /dev/shm/big | cksum') == "$(on two cat "$scratch/data/tree/copy" | cksum)" ]] ||
  fail "the file has wrong bytes"
[[ $(guest 'ls /mnt/many' | wc -l) == 600 ]] || fail "names were lost"
guest 'rm -r /mnt/many /mnt/tree; umount /mnt'
check_console
