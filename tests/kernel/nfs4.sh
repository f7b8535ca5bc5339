#!/usr/bin/env bash
# Applications on NFS 4.2, beside Linux's nfsd. RDMARPC_TEST_DEVICE is siw, or rxe, which also has TCP.
source "$(dirname "$0")/lib.sh"
device=${RDMARPC_TEST_DEVICE:-siw}
version=4.2
guest "guest-device $device; kernel-nfsd 4; uname -r"

mount_nfsd() { guest "mkdir -p /kernel; mount -o port=2050 $GUEST_IP:/ /kernel"; }
posix_results() { guest "mkdir $1/posix; python3 $project/tests/kernel/posix.py $1/posix; rm -r $1/posix"; }

check_posix() {
  # nfsd leaves the set-id bits on a file that another user truncates. There, a local disk is the judge.
  local apart="1002 os.truncate('setid'"
  posix_results /mnt >"$scratch/ours.txt"
  if [[ ! -e $scratch/nfsd.txt ]]; then
    mount_nfsd
    posix_results /kernel >"$scratch/nfsd.txt"
    posix_results /run >"$scratch/local.txt"
    guest 'umount /kernel'
  fi
  grep -q "$apart" "$scratch/ours.txt" || fail "no result for $apart"
  diff <(grep -v "$apart" "$scratch/nfsd.txt") <(grep -v "$apart" "$scratch/ours.txt") || fail "nfsd differs"
  diff <(grep "$apart" "$scratch/local.txt") <(grep "$apart" "$scratch/ours.txt") || fail "a local disk differs"
  echo "$(wc -l <"$scratch/ours.txt") POSIX results"
}

check_programs() {
  guest <<'END'
trap 'echo "this failed: $BASH_COMMAND"' ERR
cd /dev/shm
for direct in 0 1; do
  fio --name=verify --filename=/mnt/fio --rw=randwrite --direct=$direct --bsrange=512-1M --size=16M \
    --ioengine=libaio --iodepth=8 --verify=crc32c --verify_fatal=1 --end_fsync=1 | grep 'err= 0'
  rm /mnt/fio
done
cd /mnt
sqlite3 db 'create table t(a)'
add_rows() { for i in $(seq 10); do echo "insert into t values($i);"; done | sqlite3 -cmd '.timeout 60000' db; }
add_rows & add_rows
wait $!
test "$(sqlite3 db 'pragma integrity_check; select sum(a) from t' | xargs)" = 'ok 110'

head -c 3M /dev/urandom >holes
fallocate -p -o 1M -l 1M holes
fallocate -l 4M holes
test "$(python3 -c 'import os; print(os.lseek(0, 0, os.SEEK_HOLE))' <holes)" = 1048576
python3 -c 'import os
while os.copy_file_range(0, 1, 1 << 30): pass' <holes >copy # cp would clone it, where it can.
setfattr -n user.colour -v green copy
test "$(getfattr --only-values -n user.colour copy)" = green
cmp -i 1M:0 -n 1M copy /dev/zero
cmp holes copy
for operation in SEEK COPY ALLOCATE DEALLOCATE SETXATTR; do grep -q "\s$operation: [1-9]" /proc/self/mountstats; done
rm db holes copy
END
}

# The client first asks the two servers to copy it between themselves.
check_copy_from_nfsd() {
  mount_nfsd
  guest "head -c 5M /dev/urandom >/kernel/moved
         cp /kernel/moved /mnt; cmp /kernel/moved /mnt/moved; rm /kernel/moved /mnt/moved; umount /kernel"
}

# From here on, they need the export that check_on_xfs makes.

# The client's first use of each name is to open it.
check_unseen_names() {
  mkfifo "$exported/pipe"
  mknod "$exported/null" c 1 3
  ln -s /dev/null "$exported/link"
  guest 'exec 3<>/mnt/pipe; echo >/mnt/null; echo >/mnt/link'
}

check_clones() {
  head -c 3000001 /dev/urandom >"$exported/original"
  guest 'cp --reflink=always /mnt/original /mnt/clone; grep -q "\sCLONE: [1-9]" /proc/self/mountstats
         cmp /mnt/original /mnt/clone'
  expect 0 shared filefrag -v "$exported/clone"
  # FICLONERANGE: the original's second block replaces the clone's fourth.
  guest "python3 -c \"import fcntl, struct
fcntl.ioctl(1, 0x4020940d, struct.pack('qQQQ', 0, 4096, 4096, 12288))\" </mnt/original 1<>/mnt/clone"
  cp "$exported/original" "$scratch/expected"
  dd if="$exported/original" of="$scratch/expected" bs=4096 skip=1 seek=3 count=1 conv=notrunc status=none
  cmp "$scratch/expected" "$exported/clone"
  expect 0 "$(md5sum <"$scratch/expected")" guest 'md5sum </mnt/clone'
}

# A default ACL takes the place of the umask, as on a local disk.
check_umask() {
  mkdir "$exported"/{plain,inheriting}
  setfacl -d -m u::rwx,g::rwx,o::rx "$exported/inheriting"
  guest 'umask 077; touch /mnt/{plain,inheriting}/file; mkdir /mnt/{plain,inheriting}/folder'
  expect 0 '^600 700 664 775 $' stat --printf '%a ' "$exported"/{plain,inheriting}/{file,folder}
}

check_expiry() {
  local mark=$RDMA_VM_WORK/mark holder id
  guest "python3 $locker hold /mnt/expired $mark" 2>"$scratch/holder.log" >&2 &
  holder=$!
  wait_for test -e "$mark"
  expect 0 'expired": read-write' rdmarpc status --files
  id=$(rdmarpc status --json | jq '.nfs4.clients[0].id')
  expect 0 "Client $id was expired" rdmarpc status --expire "$id"
  expect 0 free python3 "$locker" try "$exported/expired"
  expect 1 "there is no client $id" rdmarpc status --expire "$id"
  rm "$mark"
  if wait "$holder"; then fail "a client that has lost its lock could write"; fi
  expect 0 'Input/output error' cat "$scratch/holder.log"
  [[ ! -s $exported/expired ]] || fail "a write landed without its lock"
}

# check_unwritable PROTO   A shell ignores the error of a close, so the open must fail.
check_unwritable() {
  touch "$exported"/{log,plain-file}
  chattr +a "$exported/log"
  start_version4
  mount_plainly "$1"
  expect 1 'Permission denied' guest 'echo line >>/mnt/log'
  mount -o remount,ro "$exported"
  expect 1 'Read-only file system' guest 'echo line >>/mnt/plain-file'
  guest 'umount /mnt'
  stop_server
}

# check_all PROTO
check_all() {
  echo "$1, with the daemon's commands run by $on_server"
  start_version4
  check_tree "$log" "$1"
  mount_plainly "$1"
  check_programs
  check_posix
  check_copy_from_nfsd
  check_locks "$1"
  guest 'umount /mnt'
  $on_server kill "$server"
}

# check_on_xfs PROTO   XFS can clone, but its limits differ from those of nfsd's disk.
check_on_xfs() {
  truncate -s 512M "$scratch/disk.img"
  mkfs.xfs -q "$scratch/disk.img"
  mount -o loop "$scratch/disk.img" "$exported"
  trap 'umount -l "$scratch/export" 2>/dev/null || true; clean_up' EXIT
  start_version4
  mount_plainly "$1"
  check_unseen_names
  check_clones
  check_umask
  check_expiry
  guest 'umount /mnt'
  stop_server
  check_unwritable "$1"
  umount "$exported"
}

if [[ $device == siw ]]; then
  check_all rdma
  wait "$server"
  check_on_xfs rdma
  cut_during_changes 100
else
  check_all tcp
  wait "$server"
  check_on_xfs tcp
  guest 'modprobe -a loop ext4 crc32c_generic; truncate -s 128M /dev/shm/disk; mkfs.ext4 -qb 4096 /dev/shm/disk
         mkdir /srv/ours; mount /dev/shm/disk /srv/ours'
  on_server=in_guest
  check_all rdma
fi
check_console
