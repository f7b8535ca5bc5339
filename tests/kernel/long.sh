#!/usr/bin/env bash
# The NFS server at sizes that are too slow for CI, and beside Linux's own.
source "$(dirname "$0")/lib.sh"
guest 'guest-device siw; kernel-nfsd'
start_export "iwarp://$HOST_IP" --no-root-squash --listen "iwarp://[$HOST_IP6]" --allow "$HOST_IP"
RDMARPC_TEST_TREE=$project/tests check_tree "$log" rdma6

echo "POSIX operations, on nfsd and here"
guest "mkdir /kernel; mount -t nfs -o vers=3,proto=rdma,port=20049,nolock $GUEST_IP:/srv/export /kernel"
mount_as_logged "$log" rdma
for place in kernel mnt run; do
  guest "mkdir /$place/posix; python3 $project/tests/kernel/posix.py /$place/posix" >"$scratch/$place.txt"
done
# nfsd leaves the set-id bits on a file that another user truncates. There, a local disk is the judge.
apart="1002 os.truncate('setid'"
grep -q "$apart" "$scratch/mnt.txt" || fail "no result for $apart"
diff <(grep -v "$apart" "$scratch/kernel.txt") <(grep -v "$apart" "$scratch/mnt.txt") || fail "nfsd differs"
diff <(grep "$apart" "$scratch/run.txt") <(grep "$apart" "$scratch/mnt.txt") || fail "a local disk differs"
echo "$(wc -l <"$scratch/mnt.txt") results, of which $(grep -c -- '-> E' "$scratch/mnt.txt") are errors"

echo "fio"
for direct in 0 1; do
  # Many tiny blocks, and fewer large ones.
  for load in '--bsrange=1-9216 --size=6M' '--bsrange=1-1M --size=96M'; do
    guest "cd /dev/shm; fio --name=verify --filename=/mnt/fio --rw=write --bs_unaligned --direct=$direct $load \
             --ioengine=libaio --iodepth=8 --verify=pattern --verify_pattern=%o --verify_fatal=1 --end_fsync=1
           rm /mnt/fio
           fio --name=verify --filename=/mnt/fio --rw=randwrite --direct=$direct ${load/=1-/=512-} \
             --ioengine=libaio --iodepth=8 --verify=crc32c --verify_fatal=1 --end_fsync=1
           rm /mnt/fio" | grep -E 'err=|issued rwts'
  done
done

echo "Large directories"
for count in 25000 100000; do
  mkdir "$scratch/export/$count"
  (cd "$scratch/export/$count" && seq -f 'entry-%06g' "$count" | xargs touch)
  began=$EPOCHREALTIME
  guest "ls -f /mnt/$count >$RDMA_VM_WORK/names"
  middle=$EPOCHREALTIME
  rdmarpc ls "$url$scratch/export/$count" | cmp - <(seq -f 'entry-%06g' "$count")
  awk "BEGIN { printf \"%d entries: Linux %.2f s, rdmarpc ls %.2f s\n\", $count, $middle - $began, $EPOCHREALTIME - $middle }"
  grep entry "$RDMA_VM_WORK/names" | sort | cmp - <(seq -f 'entry-%06g' "$count")
done

echo "A sparse file, and hard names"
guest <<'END'
cd /mnt
echo beyond | dd of=sparse bs=1 seek=5000000000 status=none
mkdir names
for name in 'a b' $'line\nbreak' $'\xff\xfe' "$(printf 'n%.0s' {1..255})"; do echo -n "$name" >"names/$name"; done
cd /; umount /mnt
END
mount_as_logged "$log" rdma
guest <<'END'
cd /mnt
test "$(tail -c 7 sparse) $(stat -c %s sparse)" = 'beyond 5000000007'
test "$(stat -c %b sparse)" -lt 100
cmp -i 4294967000 -n 100000 sparse /dev/zero
cd names
set -- *
test $# = 4
for name; do test "$(cat "$name")" = "$name"; done
cd /; umount /mnt
END
[[ $(tail -c 7 "$scratch/export/sparse") == beyond ]] || fail "the data is at another offset"

echo "A quota"
guest 'modprobe -a loop ext4 quota_v2 crc32c_generic; truncate -s 64M /dev/shm/disk; mkfs.ext4 -q -O quota /dev/shm/disk
       mkdir /quota; mount -o usrquota /dev/shm/disk /quota; chmod 777 /quota; setquota -u nobody 0 2048 0 0 /quota'
start_guest_daemon rdmarpcd --listen "rdma://$GUEST_IP:7010" --listen "tcp://$GUEST_IP:7011" --export /quota \
  --allow "$GUEST_IP" --state-dir /dev/shm/state
mount_as_logged "$guest_log" rdma
expect 1 'Disk quota exceeded' guest 'dd if=/dev/zero of=/mnt/file bs=1M count=4 conv=fsync'
check_console
