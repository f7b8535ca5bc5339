#!/usr/bin/env bash
# One exports file, served by nfsd and, imported, by the daemon. Linux must see the same on both.
source "$(dirname "$0")/lib.sh"
guest <<'END'
guest-device siw
groupadd -g 2500 many
for group in {3001..3020}; do groupadd -g "$group" "g$group"; done
useradd -u 2500 -g 2500 -G "$(seq -s, 3001 3020)" many
modprobe -a nfsd rpcrdma loop ext4 crc32c_generic vfat nls_cp437 nls_ascii
for server in nfsd ours; do
  mkdir -p /srv/$server /mnt/$server
  truncate -s 64M /dev/shm/$server
  mkfs.ext4 -q /dev/shm/$server
  mount -o noexec /dev/shm/$server /srv/$server
  cd /srv/$server
  mkdir -p {plain,crossed}/inner plain/home/project
  for outer in plain crossed; do
    mount -t tmpfs inner $outer/inner
    echo within >$outer/inner/file
  done
  ln -s home/project plain/link
  chmod 750 plain/home
  install -d -m 2770 -g 3020 {plain,crossed,crossed/inner}/last
  install -m 711 /bin/echo plain/program
done

install -d -o many /dev/shm/source
cd /dev/shm/source
setpriv --reuid many --regid many --init-groups bash -e <<'USER'
mkdir -p heir/deep; echo a >private; echo b >linked; ln linked heir/twin; ln -s private link
chmod 600 private; setfacl -m u:1001:rw private; setfacl -d -m g:3019:rwx,o::- heir; touch heir/new
chgrp 3018 linked
USER

mount -t nfsd nfsd /proc/fs/nfsd
rpcbind
printf '%s\n' '/srv/nfsd/plain 192.0.2.0/255.255.255.0(rw,sync,no_subtree_check,insecure)' \
  '/srv/nfsd/crossed *(rw,sync,no_subtree_check,insecure,crossmnt)' >/etc/exports
exportfs -a
rpc.mountd --port 20048 --manage-gids
rpc.nfsd --rdma=20049 --no-nfs-version 4 4
END
# tmpfs has no identity that nfsd could use.
guest "exportfs -o rw,insecure,no_subtree_check,fsid=7 '*:/srv/nfsd/crossed/inner'"
guest "$bin/rdmarpcd --import-exports /etc/exports 2>/dev/null |
       sed -e s/nfsd/ours/ -e '/^path/a manage_gids = true' >/dev/shm/ours.toml"
start_guest_daemon rdmarpcd --config /dev/shm/ours.toml --state-dir /dev/shm/state \
  --listen "rdma://$GUEST_IP:7010" --listen "tcp://$GUEST_IP:7011"

# observe SERVER PORT MOUNT_PORT
observe() {
  guest <<END
mount_path() { mount -t nfs -o vers=3,proto=rdma,port=$2,mountproto=tcp,mountport=$3,nolock $GUEST_IP:/srv/$1/\$1 /mnt/$1; }
for path in plain/home/project plain/link plain/link/../project; do mount_path \$path; umount /mnt/$1; done
for outer in plain crossed; do
  mount_path \$outer
  cd /mnt/$1
  setpriv --reuid many --regid many --init-groups bash -e <<'USER'
umask 077
for place in last inner/last; do
  test -e \$place || continue
  rsync -aHA /dev/shm/source/ \$place/synced
  cp -a /dev/shm/source \$place/copied
  mkdir \$place/set; setfacl -m u:1002:rx,d:u:1003:rw \$place/set; touch \$place/set/file
  find \$place/{synced,copied} -printf '%p %T@\n' | sort
done
test ! -e program || ./program it runs
ls -l >/dev/null
du --exclude home . >/dev/null
rm -rf /dev/shm/back; rsync -aHA --exclude home --exclude program ./ /dev/shm/back
for top in . /dev/shm/back; do
  (cd \$top; find . -name home -prune -o ! -type d -printf '%p %M %n %U %G %s %l\n' -o -printf '%p %M %U %G\n' | sort
   find . -name home -prune -o ! -type l -print | sort | xargs getfacl -n)
done
USER
  cd /
  umount -R /mnt/$1
done
cd /srv/$1
find . ! -type l | sort | xargs getfacl -n
END
}
observe nfsd 20049 20048 >"$scratch/nfsd.txt" || fail "on nfsd: $(tail "$scratch/nfsd.txt")"
observe ours 7010 7011 >"$scratch/ours.txt" || fail "here: $(tail "$scratch/ours.txt")"
diff "$scratch"/{nfsd,ours}.txt || fail "nfsd differs"
for seen in 'it runs' 'inner/last/synced/heir/twin -rw-r--r-- 2' 'user:1001:rw-' 'default:user:1003:rw-'; do
  grep -q "$seen" "$scratch/ours.txt" || fail "nothing shows '$seen'"
done
echo "$(wc -l <"$scratch/ours.txt") lines are the same"

echo "FAT's limits"
guest 'truncate -s 16M /dev/shm/fat; mkfs.vfat /dev/shm/fat >/dev/null; mkdir /fat; mount /dev/shm/fat /fat'
start_guest_daemon rdmarpcd --export /fat --allow "$HOST_IP" --state-dir /dev/shm/state --listen "tcp://$GUEST_IP:7012"
PYTHONPATH=$support /usr/bin/python3 -B - "tcp://$GUEST_IP:7012" <<'END'
import nfs3, struct, sys
server = nfs3.Server(sys.argv[1])
limits = struct.unpack(">QIII", server.call(19, server.mount("/fat"))[116:])
assert limits == (2**32 - 1, 2, 0, 0x18), limits
END

echo "This kernel's tmpfs and overlays"
guest "TMPDIR=/dev/shm $project/tests/programs/file_systems.sh $bin 'tmpfs overlay overlay-xino overlay-mixed'"
check_console
