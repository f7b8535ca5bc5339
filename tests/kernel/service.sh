#!/usr/bin/env bash
# The packages under systemd, on rxe. Its argument is their folder.
source "$(dirname "$0")/lib.sh"
config=/etc/rdmarpc/rdmarpcd.toml
drop_ins=/etc/systemd/system/rdmarpcd.service.d
property() { guest "systemctl show --value -p $1 rdmarpcd"; }
has_restarted() { [[ $(property ActiveState) == active && $(property MainPID) != "$1" ]]; }
install_packages() { guest "dpkg -i --no-triggers $bin/rdmarpc{,d}_*.deb" >/dev/null; }
wait_for guest 'systemctl -q is-active basic.target 2>/dev/null'

echo "As installed"
install_packages
[[ $(property ActiveState) == active ]] || fail "$(guest 'systemctl status rdmarpcd')"
expect_json '.listeners == [{url: "iwarp://127.0.0.1:20049", has_device: true}]' guest 'rdmarpc status --json'
expect 5 PROG_UNAVAIL guest 'rdmarpc ping iwarp://127.0.0.1 --program 100003 --version 3'
expect 3 "join the daemon's group" guest 'setpriv --reuid 65534 --regid 65534 --clear-groups rdmarpc status'
expect 0 'No connections' guest 'setpriv --reuid 65534 --regid rdmarpc --clear-groups rdmarpc status'
silent guest 'systemd-analyze verify --man=no rdmarpcd.service'

echo "An export, whose device comes late"
guest <<END
mkdir -p /srv/data $drop_ins; mount -t tmpfs -o mode=777 data /srv/data
cp /usr/share/doc/rdmarpc/examples/export.conf $drop_ins
printf '[Service]\nWatchdogSec=8\n' >$drop_ins/test.conf
cat >$config <<TOML
credits = 128
listen = ["rdma://$GUEST_IP", "rdma://[$GUEST_IP6]", "tcp://0.0.0.0:2049", "tcp://[::]:2049"]
[[export]]
path = "/srv/data"
clients = ["$GUEST_IP", "2001:db8::/64"]
TOML
systemctl daemon-reload; systemctl --no-block restart rdmarpcd
END
waits() { [[ $(property StatusText) == *'waits for a device'* ]]; }
wait_for waits
[[ $(property ActiveState) == activating ]] || fail "it was ready before its listeners"
expect 1 'problem daemon: rdma.* waits for a device' guest 'rdmarpc doctor'
guest 'guest-device rxe'
wait_for has_restarted 0
guest 'systemd-analyze security --threshold=40 rdmarpcd' | tail -1
expect_json 'all(.verdict == "ok") and any(.text == "rxe0 has them")' guest 'rdmarpc doctor --json'
expect 1 'problem locked memory: this user may lock 64 KiB' \
  guest 'ulimit -l 64; setpriv --reuid 65534 --regid 65534 --clear-groups rdmarpc doctor'
expect 1 'problem permissions' guest 'chmod 600 /dev/infiniband/rdma_cm; trap "chmod 666 /dev/infiniband/rdma_cm" EXIT
                                      setpriv --reuid 65534 --regid 65534 --clear-groups rdmarpc doctor'
guest 'journalctl -u rdmarpcd -o cat' >"$scratch/journal"
mount_as_logged "$scratch/journal" rdma6
guest 'setpriv --reuid 1234 --regid 1234 --clear-groups touch /mnt/own; stat -c %u /srv/data/own | grep -qx 1234
       umount /mnt'
mount_as_logged "$scratch/journal" rdma

echo "Reload, restart, upgrade and the watchdog, under load"
guest "head -c 3M /dev/urandom >/dev/shm/data; i=0
       until test -e $RDMA_VM_WORK/enough; do
         dd if=/dev/shm/data of=/mnt/new bs=1M conv=excl,fsync status=none; mv /mnt/new /mnt/file\$((++i))
       done" &
load=$!
file_count() { guest 'ls /srv/data | wc -l'; }
has_more_than() { (($(file_count) > $1)); }
load_goes_on() { wait_for has_more_than $(($(file_count) + 1)); }
load_goes_on
guest "sed -i 's/credits = 128/credits = 2/' $config; systemctl reload rdmarpcd"
load_goes_on
expect_json '.connections | any(.device == "rxe0" and .grant == 2)' guest 'rdmarpc status --json'
expect 1 'failed' guest "sed -i 's/credits = 2/credit = 2/' $config; systemctl reload rdmarpcd"
expect 0 'toml:1: "credit"' guest 'journalctl -u rdmarpcd -p err'
guest "sed -i 's/credit = 2/credits = 64/' $config; systemctl restart rdmarpcd"
load_goes_on
before=$(guest "cksum $config /var/lib/rdmarpc/*")
pid=$(property MainPID)
install_packages
wait_for has_restarted "$pid"
[[ $(guest "cksum $config /var/lib/rdmarpc/*") == "$before" ]] || fail "an upgrade changed the operator's files"
load_goes_on
pid=$(property MainPID)
guest "kill -STOP $pid"
wait_for has_restarted "$pid"
expect 0 'Watchdog timeout' guest 'journalctl -u rdmarpcd'
load_goes_on
touch "$RDMA_VM_WORK/enough"
wait "$load" || fail "the load met an error"
guest 'umount /mnt'

echo "Too little locked memory"
guest "echo LimitMEMLOCK=64K >>$drop_ins/test.conf; systemctl daemon-reload; systemctl restart rdmarpcd"
expect 3 'cannot connect' guest "rdmarpc ping rdma://$GUEST_IP"
expect 0 'register [0-9]+ bytes.*limited to 65536 bytes.*LimitMEMLOCK' guest 'journalctl -u rdmarpcd -p warning..warning'
expect 1 'the daemon may lock 64 KiB' guest 'rdmarpc doctor'

echo "Removal"
# shellcheck disable=SC2016  # The guest expands it.
guest 'dpkg --purge --no-triggers rdmarpcd >/dev/null; test "$(systemctl is-active rdmarpcd)" = inactive
       for file in /srv/data/file*; do cmp /dev/shm/data $file; done; ls /srv/data | wc -l'
check_console
