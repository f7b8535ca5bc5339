#!/usr/bin/env bash
# In a guest that has two processors and a device: the daemon moves near that.   near.sh BINARIES
source "$(dirname "$0")/../support/lib.sh"

# Software devices have no place, so this one is given the second processor.
device=$(readlink -f /sys/class/infiniband/*)
mkdir -p "$scratch/place/device"
for entry in "$device"/*; do
  [[ $entry == */device ]] || cp -a "$entry" "$scratch/place" 2>/dev/null || true
done
echo 1 >"$scratch/place/device/local_cpulist"
mount --bind "$scratch/place" "$device"

# runs_on LIST FLAG...
runs_on() {
  start_server rdmarpcd "${@:2}"
  expect 0 "Cpus_allowed_list:.$1\$" cat "/proc/$server/status"
  stop_server
}
runs_on 1 --listen "rdma://$GUEST_IP:7100" --listen tcp://127.0.0.1:0
expect 0 'cpus: the 1 near [a-z]+0, of 2' cat "$log"
runs_on 1 --listen rdma://0.0.0.0:7101
runs_on 0-1 --listen "rdma://$GUEST_IP:7102" --cpus all
runs_on 0-1 --listen "rdma://$GUEST_IP:7103" --threads 2
runs_on 0-1 --listen "iwarp://$GUEST_IP:7104"
umount "$device"
runs_on 0-1 --listen "rdma://$GUEST_IP:7105"
