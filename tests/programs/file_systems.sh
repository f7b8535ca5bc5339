#!/usr/bin/env bash
# The procedures, a listing under removal and handles across a remount, on each kind of file system.
#   file_systems.sh BINARIES [KINDS]
source "$(dirname "$0")/../support/namespace.sh"
here=$(dirname "$(readlink -f "$0")")
chmod 755 "$scratch"
cd "$scratch"
mkdir ground top
mount -t tmpfs ground ground
trap '[[ ! ${frozen:-} ]] || fsfreeze -u "$scratch/top"; umount -l "$scratch"/{top,ground} 2>/dev/null || true; clean_up' EXIT

# fill DIRECTORY NAME   makes files that hold their own paths.
fill() {
  mkdir -p "$1/$2"
  for number in {1..20}; do echo -n "$2/own-$number" >"$1/$2/own-$number"; done
}

# on_disk TYPE [NAME]
on_disk() {
  local image=ground/${2:-$1}.img
  [[ -e $image ]] || { truncate -s 320M "$image" && "mkfs.$1" -q "$image" >/dev/null; }
  mount -o loop "$image" top
}

# Two file systems whose inode numbers overlap.
make_layers() {
  mkdir -p ground/{low,high}
  for layer in low high; do
    mount -t tmpfs "$layer" "ground/$layer"
    mkdir "ground/$layer/work"
    fill "ground/$layer/files/export" "$layer"
  done
}
overlay() { mount -t overlay -o "lowerdir=$1,upperdir=$2/files,workdir=$2/work$3" overlay top; }

mount_kind() {
  case $1 in
    ext4 | xfs | btrfs) on_disk "$1" ;;
    tmpfs) mkdir -p ground/plain && mount --bind ground/plain top ;;
    overlay) mkdir -p ground/one/{lower,files,work} && overlay ground/one/lower ground/one '' ;;
    overlay-xino) overlay ground/low/files ground/high ,xino=on ;;
    overlay-mixed) overlay ground/low/files ground/high ,xino=off ;;
    # The first makes its inode numbers up. The others show those of the files beneath.
    fuse) mkdir -p ground/union && unionfs -o allow_other,default_permissions "$scratch/ground/union=RW" top ;;
    fuse-bind | fuse-stable) mkdir -p "ground/$1" && bindfs "ground/$1" top ;;
  esac
}

step() { /usr/bin/python3 -B "$here/file_systems.py" "$1" "$url" "$scratch/top/export" notes; }
serve() {
  start_server rdmarpcd --listen tcp://127.0.0.1:0 --export top/export --no-root-squash --state-dir state "$@"
}

# More names than the daemon keeps sorted at one time, which it does only once they are at rest.
check_long_listing() {
  mkdir top/export/long
  (cd top/export/long && seq 20000 | xargs touch)
  sleep 2.1
  rdmarpc ls "$url$scratch/top/export/long" | sort -n | cmp - <(seq 20000)
}

check_kind() {
  local flags=() fate=lasting
  [[ $1 != fuse-stable ]] || flags=(--stable-inodes)
  [[ $1 != fuse && $1 != fuse-bind && $1 != overlay-mixed ]] || fate=stale
  [[ $1 != overlay-* ]] || make_layers
  mount_kind "$1"
  chmod 777 top
  [[ $1 == overlay-* ]] || for name in low high; do fill top/export "$name"; done
  passes env RDMARPC_TEST_DISK_ONLY=1 TMPDIR="$scratch/top" "$bin/rdmarpc_tests" '[procedures]'

  serve "${flags[@]}"
  step note
  step limits
  [[ $1 != overlay ]] || check_long_listing
  if grep -q 'can answer to the handle of a removed one' "$log"; then
    [[ $1 == overlay* ]] || fail "$(cat "$log")" # Before Linux 6.6.
  else
    step replace
  fi
  stop_server
  wait_for umount top
  mount_kind "$1"
  serve "${flags[@]}"
  step "$fate"
  wait_for grep -q ready "$log"
  if [[ $fate == stale ]]; then expect 0 'go stale at a restart' cat "$log"; else lacks 'go stale' "$log"; fi
  stop_server
  wait_for umount top
  [[ $1 != overlay-* ]] || umount ground/{low,high}
  rm -f ground/*.img
}

# Two new btrfs file systems give their first files the same kernel handles.
another_disk_takes_the_path() {
  for disk in first second first; do
    on_disk btrfs "$disk"
    [[ -e top/export ]] || for name in low high; do fill top/export "$name"; done
    serve
    if [[ $disk == second ]]; then step stale; elif [[ -e noted ]]; then step lasting; else step note; fi
    touch noted
    btrfs -q subvolume create "top/export/part-$server"
    expect 0 "^d.* part-$server" rdmarpc ls -l "$url$scratch/top/export"
    expect 1 'Permission denied' rdmarpc ls "$url$scratch/top/export/part-$server"
    stop_server
    wait_for umount top
  done
}

a_frozen_disk_does_not_stop_the_next_daemon() {
  local flags=(--config brief.toml --export ground --metrics 127.0.0.1:9549)
  echo 'stop_timeout = "0s"' >brief.toml
  on_disk ext4
  mkdir top/export
  serve "${flags[@]}"
  fsfreeze -f top
  frozen=yes
  expect 4 '' rdmarpc mkdir --timeout 0.3 "$url$scratch/top/export/new"
  kill -TERM "$server"
  wait_for grep -q 'still stuck' "$log"
  wait_for grep -q '^State:.Z' "/proc/$server/status"
  serve "${flags[@]}"
  expect_json '.exports | length == 2' rdmarpc status --json
  expect 0 ext4.img rdmarpc ls "$url$scratch/ground"
  fsfreeze -u top
  frozen=
  stop_server
  wait_for umount top
}

for kind in ${2:-ext4 xfs btrfs tmpfs overlay overlay-xino overlay-mixed fuse fuse-bind fuse-stable}; do
  echo "$kind"
  check_kind "$kind"
  rm -r state
  [[ $kind != ext4 ]] || a_frozen_disk_does_not_stop_the_next_daemon
  [[ $kind != btrfs ]] || another_disk_takes_the_path
done
