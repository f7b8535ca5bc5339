# shellcheck shell=bash disable=SC2154  # A part of lib.sh, which sets the variables.
# Linux's NFS client against the daemon, and our client against Linux's server.
project=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")

version=3

# mount_as_logged LOG PROTO   mounts /mnt in the guest with the command that a daemon has logged.
mount_as_logged() {
  wait_for grep -q ready "$1"
  guest "modprobe rpcrdma; $(grep -m1 -oP "mount -t nfs -o vers=$version,proto=$2,.*" "$1")
         grep -q ' /mnt nfs4\? .*rsize=1048576,wsize=1048576,.*,proto=$2,' /proc/mounts"
}

# check_tree LOG PROTO   commits our own sources on the mount, or those in $RDMARPC_TEST_TREE.
check_tree() {
  local tree=${RDMARPC_TEST_TREE:-$project/transport}
  mount_as_logged "$@"
  guest "export HOME=/dev/shm; git config --global safe.directory '*'
         cp -r $tree /mnt/tree; cd /mnt/tree; head -c 3000001 /dev/urandom | tee /dev/shm/random >random
         git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm tree
         cd /; umount /mnt"
  mount_as_logged "$@"
  guest "export HOME=/dev/shm; cd /mnt/tree; git fsck --strict; changes=\$(git status --porcelain); test -z \"\$changes\"
         diff -r --no-dereference -x .git -x random $tree .; cmp /dev/shm/random random
         cd /; rm -r /mnt/tree; umount /mnt"
}

# start_export LISTENER   exports $scratch/export to the guest, from the host side.
start_export() {
  mkdir -p "$scratch/export"
  chmod 777 "$scratch/export"
  start_server rdmarpcd --listen "$1" --export "$scratch/export" --allow "$GUEST_IP" \
    --allow "$GUEST_IP6" --state-dir "$scratch/state" "${@:2}"
}

# The daemon in the guest, on its device. It stays, for check/kernel.sh.
check_guest_export() {
  guest 'mkdir -m 777 /dev/shm/export'
  start_guest_daemon rdmarpcd --listen "rdma://$GUEST_IP:7010" --listen "tcp://$GUEST_IP:7011" \
    --listen "rdma://$GUEST_IP:7012?throttle=off" \
    --export /dev/shm/export --allow "$GUEST_IP" --no-root-squash --state-dir /dev/shm/state
  check_tree "$guest_log" rdma
  check_acls "$guest_log" /dev/shm/export
}

# check_acls LOG EXPORT   The same commands must leave the same ACLs on the mount as on a local disk.
check_acls() {
  mount_as_logged "$1" rdma
  guest "set -e; umask 077; mkdir /dev/shm/local /mnt/remote
         for top in /dev/shm/local /mnt/remote; do
           cd \$top; touch file many; setfacl -m u:1001:rw file; cp -p file copy
           setfacl -m \$(seq -s , -f u:%g:r 2000 2400) many
           mkdir heir plain; setfacl -d -m g:1002:rwx,o::rx heir plain; setfacl -k plain
           mkdir {heir,plain}/directory; touch {heir,plain}/new
         done
         acls() { cd \$1; find . | sort | xargs getfacl -n; }
         acls /dev/shm/local >/dev/shm/acls; grep -q user:2400:r /dev/shm/acls
         for top in /mnt/remote $2/remote; do acls \$top | diff /dev/shm/acls -; done
         cd /; rm -r /dev/shm/local /mnt/remote; umount /mnt"
}

# check_restart LISTENER   kills the daemon in the middle of a copy.
check_restart() {
  local copy
  start_export "$1"
  mount_as_logged "$log" rdma
  guest 'test -e /dev/shm/big || head -c 64M /dev/urandom >/dev/shm/big'
  # With little room for dirty pages, Linux sends WRITEs as it goes. The file stays open meanwhile.
  guest "echo 4000000 >/proc/sys/vm/dirty_background_bytes; exec >/mnt/copy; cat /dev/shm/big
         until test -e $RDMA_VM_WORK/killed; do sleep 0.1; done; cat /dev/shm/big" &
  copy=$!
  wait_for test -s "$scratch/export/copy"
  kill -KILL "$server"
  wait "$server" || true
  touch "$RDMA_VM_WORK/killed"
  start_export "$1"
  wait "$copy" || fail "the copy failed"
  [[ $(guest 'cat /dev/shm/big /dev/shm/big | cksum') == "$(cksum <"$scratch/export/copy")" ]] ||
    fail "the copy has wrong bytes"
  guest 'rm /mnt/copy; umount /mnt'
  stop_server
}

# check_our_client URL COMMAND...   COMMAND runs where the client is. It needs kernel-nfsd.
check_our_client() {
  local base=${1%%\?*}/srv/export query=${1#"${1%%\?*}"} run=("${@:2}") work sums
  work=$("${run[@]}" mktemp -d -p /dev/shm)
  "${run[@]}" bash -ec "cd $work; cp -r $project/config tree; head -c 5000001 /dev/urandom >tree/random
                        ln -s \$(printf 't%.0s' {1..4000}) tree/link"
  "${run[@]}" "$bin/rdmarpc" cp -r "$work/tree" "$base/tree$query"
  sums=$("${run[@]}" bash -ec "cd $work/tree; cksum \$(ls | grep -vx link)")
  [[ $(guest "cd /srv/export/tree; cksum \$(ls | grep -vx link)") == "$sums" ]] || fail "nfsd has other bytes"
  "${run[@]}" "$bin/rdmarpc" cp -r "$base/tree$query" "$work/back" --mount-port 20048
  "${run[@]}" diff -r --no-dereference "$work/tree" "$work/back"
  guest 'cd /srv/export/tree; touch name-{1..700}'
  guest 'LC_ALL=C ls /srv/export/tree' >"$scratch/names"
  "${run[@]}" "$bin/rdmarpc" ls "$base/tree$query" | diff - "$scratch/names"
  guest 'rm -r /srv/export/tree'
  "${run[@]}" rm -r "$work"
  "${run[@]}" "$project/tests/programs/any_server.sh" "$bin" "$base$query"
}

# cut_during_changes CUTS   Replies are lost while Linux creates, appends, renames and removes. It
# sends those calls again.
cut_during_changes() {
  local rounds=$((6 * $1))
  start_export "iwarp://$HOST_IP" --allow "$HOST_IP"
  start_relay "$url" --cuts "$1" --every 9000
  wait_for grep -q ready "$log"
  sed "s/,port=20049/,port=${relayed##*:}/" "$log" >"$scratch/relayed.log"
  mount_as_logged "$scratch/relayed.log" rdma
  guest <<END
python3 - <<'PYTHON'
import os
for i in range($rounds):
    os.mkdir(f"/mnt/dir{i}")
    for path, mode in [(f"/mnt/dir{i}/new", "x"), ("/mnt/appended", "a")]:
        with open(path, mode) as file:
            file.write(f"{i}\n")
    os.rename(f"/mnt/dir{i}/new", f"/mnt/kept{i}")
    os.link(f"/mnt/kept{i}", f"/mnt/dir{i}/link")
    os.remove(f"/mnt/dir{i}/link")
    os.rmdir(f"/mnt/dir{i}")
PYTHON
umount /mnt
END
  [[ $(grep -c cut "$relay_log") == "$1" ]] || fail "there were $(grep -c cut "$relay_log") cuts"
  (cd "$scratch/export" && seq 0 $((rounds - 1)) | cmp - appended &&
    seq -f kept%g 0 $((rounds - 1)) | xargs cat | cmp - appended && rm appended kept* && test -z "$(ls -A)")
  stop_server
}

# The daemon starts before the device, and then probes an idle Linux client without harm.
start_early_daemon() {
  guest "mkdir /dev/shm/early; echo 'limits.peer_timeout = \"6s\"' >/dev/shm/early.toml"
  start_guest_daemon rdmarpcd --config /dev/shm/early.toml --listen "rdma://$GUEST_IP:7020" --log-level debug \
    --listen "tcp://$GUEST_IP:7021" --export /dev/shm/early --allow "$GUEST_IP" --state-dir /dev/shm/state
  early_log=$guest_log
  expect 0 'waits for a device' cat "$early_log"
}

check_early_daemon() {
  wait_for grep -q 'has its device' "$early_log"
  mount_as_logged "$early_log" rdma
  guest 'sleep 9; stat -f /mnt' >/dev/null
  [[ $(grep -c 'connected on rdma' "$early_log") == 1 ]] || fail "Linux connected again: $(cat "$early_log")"
  guest 'umount /mnt'
}

# The manual's file system, built as its readers would build it, on the guest's device.
check_memory_example() {
  local outside=$RDMA_VM_WORK/outside
  cmake --install "$bin/.." --prefix "$outside/prefix" >/dev/null
  cmake -G Ninja -S "$outside/prefix/share/doc/rdmarpc/examples" -B "$outside/build" \
    -DCMAKE_PREFIX_PATH="$outside/prefix" >/dev/null
  cmake --build "$outside/build" --target memory_nfs >/dev/null
  bin=$outside/build start_guest_daemon memory_nfs "$GUEST_IP" "rdma://$GUEST_IP:7030" "tcp://$GUEST_IP:7031"
  echo "ready: mount -t nfs -o vers=3,proto=rdma,port=7030,mountproto=tcp,mountport=7031,nolock" \
    "$GUEST_IP:/memory /mnt" >"$scratch/memory.log"
  check_tree "$scratch/memory.log" rdma
  guest "kill $guest_daemon"
}
