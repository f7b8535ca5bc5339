#!/usr/bin/env bash
# Linux writes to a frozen disk, and all else goes on. Then what it does with rpcbind's help.
source "$(dirname "$0")/lib.sh"
cd "$scratch"
chmod 755 .
truncate -s 512M disk.img
mkfs.ext4 -q disk.img
mkdir -m 777 frozen
mount -o loop disk.img frozen
trap 'fsfreeze -u "$scratch/frozen" 2>/dev/null || true; umount -l "$scratch/frozen"; clean_up' EXIT
mount -t tmpfs run /run
mkdir /run/rpcbind
rpcbind -f &
started+=($!)
wait_for rpcinfo -p 127.0.0.1 &>/dev/null
start_export "iwarp://$HOST_IP" --export frozen --no-root-squash --allow "$HOST_IP" --rpcbind
wait_for grep -q ready "$log"
guest 'guest-device siw; modprobe rpcrdma; head -c 100M /dev/urandom >/dev/shm/big; mkdir /frozen /other /again'
is_stalled() { rdmarpc status --json | meets ".exports[1] | .state == \"stalled\" and .errors_by_code.$1 > 0"; }
has_refused_more() { rdmarpc status --json | meets ".exports[1].errors > $1"; }

for way in {vers=3\,mountproto=tcp\,mountport=20048\,nolock,vers=4.2},{proto=rdma\,port=20049,proto=tcp\,port=20048}; do
  echo "$way"
  mount="mount -t nfs -o $way,nconnect=4 $HOST_IP:$scratch"
  guest "$mount/frozen /frozen; $mount/export /other; : >/frozen/big"
  # Linux 6.1 ignores nconnect for version 4 on RDMA.
  [[ $way == vers=4.2,proto=rdma* ]] || expect_json '.connections | length >= 4' rdmarpc status --json
  refused=$(rdmarpc status --json | jq '.exports[1].errors')
  fsfreeze -f frozen
  guest 'dd if=/dev/shm/big of=/frozen/big bs=1M conv=fsync,notrunc status=none' &
  writer=$!
  wait_for has_refused_more "$refused"
  if [[ $way == vers=3* ]]; then is_stalled NFS3ERR_JUKEBOX; else is_stalled NFS4ERR_DELAY; fi
  for _ in 1 2 3; do # Across the times at which Linux sends the refused calls again.
    guest "timeout 60 bash -ec 'head -c 3M /dev/shm/big >/other/file; sync /other/file; ls -l /other
                                $mount/export /again; cmp -n 3M /again/file /dev/shm/big; umount /again'" >/dev/null
    rdmarpc cp --timeout 10 "$url$scratch/export/file" "$scratch/copy"
    rdmarpc ls --timeout 10 "$url$scratch/frozen" >/dev/null
    sleep 2
  done
  kill -0 "$writer"
  expect 0 "error: a disk is stuck.* write of \"big\" by user 0 at $GUEST_IP, in \"$scratch/frozen\" on /dev/loop" cat "$log"
  rdmarpc status | grep -A4 'frozen" on'
  fsfreeze -u frozen
  wait "$writer"
  [[ $(guest 'cksum </dev/shm/big') == "$(cksum <frozen/big)" ]] || fail "the file has wrong bytes"
  guest 'umount /frozen /other'
done

echo "A mount without ports, and its locks"
guest "rpcbind; rpc.statd; mount -t nfs -o vers=3 $HOST_IP:$scratch/export /other"
expect 0 "$scratch/frozen" guest "showmount -e $HOST_IP"
guest "mount -t nfs -o vers=3,proto=rdma,port=20049 $HOST_IP:$scratch/frozen /frozen"
for place in /other /frozen; do
  expect 0 'No locks available' guest "! timeout 20 flock $place/lock true"
  expect 0 'Error' guest "timeout 20 sqlite3 $place/db 'create table t(a)' || test \$? != 124"
done
expect 0 'refused a lock' cat "$log"
guest 'umount /frozen /other'
stop_server
check_console
