#!/usr/bin/env bash
# What needs mounts and ports of its own: the default ports, rpcbind, IPv6 and failing disks.
source "$(dirname "$0")/../support/namespace.sh"
cd "$scratch"
mount -t tmpfs run /run
mkdir -p /run/rpcbind export/inner small "odd name's"
mount -t tmpfs -o size=2M small small
mount -t tmpfs inner export/inner
trap 'umount -l "$scratch"/{small,export/inner,overlay}; clean_up' EXIT
big=$(random_file 3M)
mkdir overlay
mount -t tmpfs layers overlay
mkdir -p overlay/{lower/sub,upper,work,merged}
mount -t overlay -o lowerdir=overlay/lower,upperdir=overlay/upper,workdir=overlay/work overlay overlay/merged
serve=(rdmarpcd --export overlay/merged --export export --export small --export "odd name's" --no-root-squash --state-dir state)

expect 1 'rpcbind: that is not running' "$bin/${serve[0]}" "${serve[@]:1}" --rpcbind
rpcbind -f &
binder=$!
started+=("$binder")
wait_for rpcinfo -p 127.0.0.1
start_server "${serve[@]}" --rpcbind --listen iwarp://127.0.0.1 --listen 'iwarp://[::1]'
wait_for grep -q ready "$log"
expect 0 'listening on tcp://\[::1\]:20048' cat "$log"
expect 0 "proto=rdma6,.*mountproto=tcp6,.* \\\$'\\[::1\\]:$scratch/odd name\\\\x27s' /mnt" cat "$log"
expect 0 '100005 +3 +tcp +20048' rpcinfo -p 127.0.0.1
expect 0 "$scratch/small +::1,127.0.0.0/8" showmount -e 127.0.0.1
expect 0 inner nfs-ls "nfs://127.0.0.1$scratch/export"
expect 0 "127.0.0.1:$scratch/export" showmount -a 127.0.0.1
expect 1 'lists another server' "$bin/${serve[0]}" "${serve[@]:1}" --rpcbind --listen tcp://127.0.0.1:7000

# A lock is refused at once, and rpcbind learns all again after it has lost its memory.
lock_status() { rdmarpc call tcp://127.0.0.1:20048 100021 4 "$1" 00000002abcd0000 | tr -d ' '; }
[[ $(lock_status 2) == 00000002abcd000000000002 && $(lock_status 4) == 00000002abcd000000000000 ]] ||
  fail "the lock manager said $(lock_status 2)"
wait_for grep -q "refused a lock.*nolock" "$log"
kill -KILL "$binder"
wait "$binder" 2>/dev/null || true
rpcbind -f &
started+=($!)
wait_for grep -q 'registered with rpcbind again' "$log"
for program in '100003 +3' '100005 +3' '100021 +4'; do expect 0 "$program +tcp +20048" rpcinfo -p 127.0.0.1; done

rdmarpc cp "$big" "iwarp://[::1]$scratch/export/big"
cmp "$big" export/big
expect 1 'No space left on device' rdmarpc cp "$big" "$url$scratch/small"
silent ls -A small # No partial file was left.
rdmarpc cp "$(random_file 2M)" "$url$scratch/small" # Its space is free at once.
wait_for mount -o remount,ro small
expect 1 'Read-only file system' rdmarpc cp "$big" "$url$scratch/small"

# cp replaces only what its user may write, and keeps the group.
chmod 777 . export
install -m 660 -o 2000 -g 3000 /dev/null export/shared
install -m 660 -o 2000 -g 3000 /dev/null shared
cp "$bin/rdmarpc" .
as() { setpriv --reuid 2001 --regid 2001 --groups "$1" ./rdmarpc cp "${@:2}"; }
expect 1 'Permission denied' as 4000 "$big" "$url$scratch/export/shared"
as 3000 "$big" "$url$scratch/export/shared"
as 3000 "$url$scratch/export/shared" shared
[[ $(stat -c %g:%a shared export/shared | uniq) == 3000:660 ]] || fail "the group was lost"

# An overlay copies up what is written to.
rdmarpc cp "$big" "$url$scratch/overlay/merged/sub/"
cmp "$big" overlay/merged/sub/3M.bin
stop_server
rpcinfo -p 127.0.0.1 >listed
lacks '10000[35]|100021' listed || fail "rpcbind still lists the daemon"

# Another lock manager, at port 7001, is neither replaced nor removed.
expect 0 '^0*1$' rdmarpc call tcp://127.0.0.1:111 100000 2 1 000186b5000000040000000600001b59
start_server "${serve[@]}" --rpcbind
wait_for grep -q 'lists another lock manager' "$log"
stop_server
expect 0 '100021 +4 +tcp +7001' rpcinfo -p 127.0.0.1
