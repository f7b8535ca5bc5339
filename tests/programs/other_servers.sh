#!/usr/bin/env bash
# Our client against NFS servers that we did not write: rclone and NFS-Ganesha.
source "$(dirname "$0")/../support/namespace.sh"
here=$(dirname "$(readlink -f "$0")")
PATH=$here/../../build/rclone/bin:$PATH
if ! command -v rclone >/dev/null; then
  echo "this test needs rclone 1.65 or later, which ./dev test installs with micromamba"
  [[ -n ${CI:-} ]] && exit 1
  exit 77
fi
cd "$scratch"
umask 022
mount -t tmpfs run /run
mkdir -p /run/rpcbind tree/{empty,many,a/b} ganesha rclone
touch tree/many/name-{1..900} tree/{'a b',é}
cp "$(random_file 5000001)" "$(random_file 1)" "$(random_file 1M)" tree/a/b
truncate -s 3M tree/sparse

# check_copies URL DIRECTORY   the directory is where the server keeps that URL.
check_copies() {
  rdmarpc cp -r tree "$1"
  wait_for diff -r --no-dereference tree "$2/tree" >/dev/null
  diff <(rdmarpc ls "$1/tree/many") <(LC_ALL=C ls tree/many)
  expect 0 '^-rw.* 5000001 .* 5000001.bin$' rdmarpc ls -l "$1/tree/a/b"
  rm -rf back
  rdmarpc cp -r "$1/tree" back
  diff -r --no-dereference tree back

  rdmarpc cp -r tree/a/. "$1/tree/a"
  rdmarpc cp 1M.bin "$1/tree/a/b/5000001.bin"
  rdmarpc cp "$1/tree/a/b/5000001.bin" - | cmp - 1M.bin
  wait_for cmp -s 1M.bin "$2/tree/a/b/5000001.bin"
  expect 1 'No such file' rdmarpc ls "$1/absent"
}

# It has no export list, and answers every MNT with its root.
with_rclone() {
  mkdir rclone/sub
  echo precious >rclone/new
  rclone serve nfs rclone --addr 127.0.0.1:7000 --config /dev/null --cache-dir cache \
    --vfs-cache-mode writes --vfs-write-back 0 2>rclone.log &
  started+=($!)
  wait_for grep -qs 'NFS Server running' rclone.log
  echo other >new
  rdmarpc cp new tcp://127.0.0.1:7000/sub/other
  wait_for cmp -s new rclone/sub/other
  [[ $(cat rclone/new) == precious ]] || fail "another file was overwritten"
  expect 0 '^sub$' rdmarpc ls tcp://127.0.0.1:7000/
  check_copies tcp://127.0.0.1:7000/sub rclone/sub
}

start_rpcbind() {
  rpcbind -f &
  started+=($!)
  wait_for rpcinfo -p 127.0.0.1 &>/dev/null
}

# It has NFS_ACL, but Debian builds it without access to a file's POSIX ACL.
with_ganesha() {
  start_rpcbind
  cat >ganesha.conf <<END
NFS_CORE_PARAM { Protocols = 3; NFS_Port = 2049; MNT_Port = 7001; Enable_NFSACL = true;
                 Enable_NLM = false; Enable_RQUOTA = false; Enable_UDP = false; }
NFSV4 { Graceless = true; RecoveryRoot = "$scratch/recovery"; }
NFS_KRB5 { Active_krb5 = false; }
EXPORT { Export_Id = 1; Path = "$scratch/ganesha"; Protocols = 3; Access_Type = RW; Squash = None;
         FSAL { Name = VFS; } }
END
  ganesha.nfsd -F -f "$scratch/ganesha.conf" -L "$scratch/ganesha.log" -p "$scratch/ganesha.pid" &
  started+=($!)
  wait_for grep -qs 'SERVER INITIALIZED' ganesha.log
  ln -s a/nowhere tree/link
  check_copies "tcp://127.0.0.1:2049$scratch/ganesha" ganesha
  "$here/any_server.sh" "$bin" "tcp://127.0.0.1:2049$scratch/ganesha"

  install -m 600 /dev/null ganesha/shared
  setfacl -m u:1001:rw ganesha/shared
  getfacl -n ganesha/shared >acl
  rdmarpc cp 1M.bin "tcp://127.0.0.1:2049$scratch/ganesha/shared"
  cmp 1M.bin ganesha/shared
  getfacl -n ganesha/shared | diff acl -

  # MOUNT is listed only for IPv6, and is not on the port of NFS.
  for version in 1 3; do rpcinfo -T tcp -d 100005 $version; done
  "$here/refusing_relay.py" 2049 100005 >relay.port &
  started+=($!)
  wait_for test -s relay.port
  expect 0 '^tree$' rdmarpc ls "tcp://[::1]:$(cat relay.port)$scratch/ganesha"
}

# So that a failure with the others can be told from one of the script.
with_ours() {
  mkdir ours
  start_server rdmarpcd --listen iwarp://127.0.0.1:0 --export ours --no-root-squash --state-dir state
  "$here/any_server.sh" "$bin" "$url$scratch/ours"
}

# A second argument picks one of these.
for check in ${2:-with_ours with_rclone with_ganesha}; do "$check"; done
