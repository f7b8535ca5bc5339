#!/usr/bin/env bash
# Exports as administrators have them: names, groups, mounts that come and go, and what the daemon tells.
source "$(dirname "$0")/../support/namespace.sh"
chmod 755 "$scratch"
cd "$scratch"
mkdir ground
mount -t tmpfs ground ground
trap 'umount -l "$scratch/ground"; clean_up' EXIT
cp "$bin/rdmarpc" .
cd ground
mkdir -p layer/{upper,work}
mount -t overlay -o "lowerdir=/etc,upperdir=$PWD/layer/upper,workdir=$PWD/layer/work" etc /etc
printf '%s: files\n' hosts netgroup passwd group >/etc/nsswitch.conf
echo data >file

# configure [KEY]... [-- DIRECTORY [KEY]...]...
configure() {
  printf '%s\n' 'listen = ["tcp://127.0.0.1:7000"]' "state_dir = '$scratch/state'" 'metrics.listen = "127.0.0.1:9549"'
  while (($#)); do
    if [[ $1 == -- ]]; then shift && printf '[[export]]\npath = "%s"\n' "$PWD/$1"; else echo "$1"; fi
    shift
  done
} >config
reload() { configure "$@" && rdmarpc reload >/dev/null; }
logged() { wait_for grep -qE -- "$1" "$log"; }
python_with_nfs() { PYTHONPATH=$support /usr/bin/python3 -B - "$url" "$PWD" "$@"; }
configure
start_server rdmarpcd --config config
top=$url$PWD

# owner_from LAST_BYTE   says which rule a host gets, by its anonymous user.
owner_from() {
  rm -f named/file
  rdmarpc cp file "$top/named?source=127.0.0.$1" 2>/dev/null || return 0
  stat -c %u named/file
}
rule() { echo -- named "clients=[$1]" "anonymous_uid=$2"; }

clients_by_name() {
  local rules
  mkdir -m 777 named
  echo 'multi off' >/etc/host.conf
  printf '127.0.0.%s\n' '2 one.lab.example alias' '3 TWO.lab.example' '4 three.example' '5 short.other short' \
    '6 full.other' '7 two.lab.example' '8 short.elsewhere' '10 127.0.0.10' >/etc/hosts
  echo 'crew (short,,) (full.other,,) (127.0.0.9,,) (three.example,,)' >/etc/netgroup
  read -ra rules <<<"$(rule '"@crew"' 4) $(rule '"*.example","1*x?","*.0.[!a]0"' 3) $(rule '"*.lab.example"' 2) $(rule '"alias"' 1)"
  reload "${rules[@]}"
  # The name of .7 resolves to .3, and "short" to .5. The name of .10 is an address.
  [[ $(for host in {2..10}; do echo -n "$host:$(owner_from "$host") "; done) == '2:1 3:2 4:3 5:4 6:4 7: 8: 9:4 10: ' ]] ||
    fail "wrong rules: $(for host in {2..10}; do echo -n "$host:$(owner_from "$host") "; done)"
}

a_silent_resolver_gives_no_wider_rule_and_stops_nobody_else() {
  local rules
  mkdir plain
  sed -i 's/^hosts: files/& dns/' /etc/nsswitch.conf
  printf 'nameserver 127.0.0.1\noptions timeout:3 attempts:1\n' >/etc/resolv.conf
  /usr/bin/python3 -c 'import socket, time
s = socket.socket(type=socket.SOCK_DGRAM); s.bind(("127.0.0.1", 53)); s.recv(1); open("asked", "w"); time.sleep(60)' &
  started+=($!)
  wait_for eval 'ss -Huln | grep -q :53'
  read -ra rules <<<"$(rule '"*"' 5) $(rule '"unknown.example"' 6) $(rule '"127.0.0.2"' 7)"
  reload "${rules[@]}" -- plain
  owner_from 20 >undecided &
  wait_for test -e asked
  rdmarpc ls "$top/plain"
  wait $!
  [[ ! -s undecided && $(owner_from 2) == 7 ]] || fail "a name that is in doubt decided"
  logged '127.0.0.20.*the resolver does not answer'
  sed -i 's/ dns$//' /etc/nsswitch.conf
}

groups_come_from_the_server() {
  mkdir grouped
  echo 'many:x:2500:2500::/:' >>/etc/passwd
  for group in {3001..3020}; do echo "g$group:x:$group:many"; done >>/etc/group
  install -m 640 -g 3020 file grouped/last
  install -m 640 -g 4000 file grouped/claimed
  install -m 640 file grouped/roots
  local as_many=(setpriv --reuid 2500 --regid 2500 --groups "$(seq -s, 3001 3015),4000" ../rdmarpc cp)
  reload -- grouped
  expect 1 'Permission denied' "${as_many[@]}" "$top/grouped/last" -
  expect 0 '^data$' "${as_many[@]}" "$top/grouped/claimed" -
  reload -- grouped manage_gids=true
  expect 0 '^data$' "${as_many[@]}" "$top/grouped/last" -
  expect 1 'Permission denied' "${as_many[@]}" "$top/grouped/claimed" -
  expect 1 'Permission denied' rdmarpc cp "$top/grouped/roots" -
}

state_is() { rdmarpc status --json | meets ".exports | any(.path == \"$PWD/$1\" and .state == \"$2\")"; }
# status_of HANDLE_FILE
status_of() { python_with_nfs "$1" <<<'import nfs3, sys; print(nfs3.Server(sys.argv[1]).status(open(sys.argv[3], "rb").read()))'; }

directories_come_and_go() {
  mkdir disk real
  mount -t tmpfs real real
  touch disk/beneath real/above
  mount --bind disk disk # As systemd's ReadWritePaths= does.
  reload -- disk mountpoint=true -- late
  logged 'disk" is not served for now: nothing is mounted'
  state_is disk not_mounted
  state_is late missing
  expect 1 'No such file' rdmarpc ls "$top/disk"
  mkdir late
  mount --bind real disk
  wait_for state_is late served
  wait_for state_is disk served
  expect 0 '^above$' rdmarpc ls "$top/disk"
  python_with_nfs >handle <<<'import nfs3, sys; sys.stdout.buffer.write(nfs3.Server(sys.argv[1]).mount(sys.argv[2] + "/disk"))'
  umount -l disk
  wait_for state_is disk not_mounted
  [[ $(status_of handle) == 10008 ]] || fail "a client was not told to wait"
  mount --bind real disk
  wait_for state_is disk served
  [[ $(status_of handle) == 0 ]] || fail "the mount did not go on"
  rmdir late
  expect 1 'No such file' rdmarpc ls "$top/late"
  state_is late replaced
  expect 1 'problem .*late" is replaced' rdmarpc doctor
  rdmarpc reload >/dev/null
  state_is late missing
}

mount_points_inside() {
  mkdir -p 'outer/sub/in ner' outer/proc
  touch 'outer/sub/in ner/covered' outer/bound
  chmod 751 'outer/sub/in ner'
  mount -t tmpfs inner 'outer/sub/in ner'
  mount -t proc proc outer/proc
  mount --bind file outer/bound
  echo within >'outer/sub/in ner/file'
  local inner=$top/outer/sub/in%20ner
  reload -- outer 'squash="none"'
  expect 0 '^drwxr-x--x .* in ner$' rdmarpc ls -l "$top/outer/sub"
  silent rdmarpc ls "$inner"
  expect 1 'Permission denied' rdmarpc cp file "$inner"
  expect 1 'Permission denied' rdmarpc cp "$top/outer/bound" -
  python_with_nfs <<'END' # Linux goes by ACCESS, and would not even try to read a file of no size.
import nfs3, sys
server = nfs3.Server(sys.argv[1])
assert not server.call(4, server.find(server.mount(sys.argv[2] + "/outer"), "bound"), rest=bytes([0, 0, 0, 1]))[-1]
END

  reload -- outer 'squash="none"' crossmnt=true -- outer 'clients=["127.0.0.2"]' 'squash="none"'
  expect 0 '^within$' rdmarpc cp "$inner/file" -
  silent rdmarpc ls "$inner?source=127.0.0.2"
  silent rdmarpc ls "$top/outer/proc"
  [[ $(rdmarpc exports "$url" | wc -l) == 1 ]] || fail "$(rdmarpc exports "$url")"
  mkdir 'outer/sub/in ner/later'
  mount -t tmpfs later 'outer/sub/in ner/later'
  wait_for state_is 'outer/sub/in ner/later' served
  rdmarpc cp file "$inner/later"
  cmp file 'outer/sub/in ner/later/file'

  reload -- outer 'squash="none"' -- 'outer/sub/in ner' read_only=true
  rdmarpc cp -r "$top/outer/sub" copy
  [[ $(cat 'copy/in ner/file') == within && ! -e 'copy/in ner/later/file' ]] || fail "$(ls -R copy)"
  expect 1 'Read-only' rdmarpc cp file "$inner/other"
}

no_link_chooses_what_is_served() {
  mkdir -p crossed/a/b outside
  touch outside/secret
  mount -t tmpfs hidden crossed/a/b
  mount -t tmpfs above crossed/a
  reload -- crossed crossmnt=true -- crossed/awaited
  ln -s "$PWD/outside" crossed/a/b
  ln -s ../outside crossed/awaited
  logged 'awaited" is not served for now: a symbolic link now leads it to'
  logged 'a/b" is not served for now: a symbolic link now leads it to'
  python_with_nfs <<'END'
import nfs3, sys
for path in "/crossed/a/b", "/crossed/awaited":
    try:
        nfs3.Server(sys.argv[1]).mount(sys.argv[2] + path)
    except nfs3.NfsError:
        continue
    raise AssertionError(path)
END
}

a_hung_mount_holds_up_no_reload() {
  local helper
  mkdir -p around/hung behind calm
  touch behind/seen
  bindfs -f behind around/hung &
  helper=$!
  started+=("$helper")
  wait_for test -e around/hung/seen
  kill -STOP "$helper"
  reload -- around crossmnt=true -- calm
  logged 'hung" is not served for now: its file system does not answer'
  rdmarpc ls "$top/calm"
  kill -CONT "$helper"
  wait_for state_is around/hung served
  kill -STOP "$helper"
  reload -- around/hung -- calm read_only=true
  expect 1 'Read-only' rdmarpc cp file "$top/calm"
  # LeakSanitizer stops every thread at exit, and would wait for the one that is in the mount.
  ASAN_OPTIONS=detect_leaks=0 expect 0 'does not answer' "$bin/rdmarpcd" --config config --check
  kill -CONT "$helper"
}

noexec_does_not_bind_clients() {
  mkdir programs
  mount -t tmpfs -o noexec programs programs
  for mode in 700 711 644; do install -m "$mode" file "programs/$mode"; done
  install -m 700 file programs/granted && setfacl -m u:2500:x programs/granted
  install -m 755 file programs/denied && setfacl -m g:2500:r programs/denied
  reload -- programs
  python_with_nfs <<'END'
import nfs3, sys
server = nfs3.Server(sys.argv[1], 2500, 2500)
root = server.mount(sys.argv[2] + "/programs")
may_run = {name for name in ("700", "711", "644", "granted", "denied")
           if server.call(4, server.find(root, name), rest=bytes([0, 0, 0, 0x20]))[-1]}
assert may_run == {"711", "granted"}, may_run
assert server.read(server.find(root, "711")) == b"data\n"
END
}

is_busiest() { rdmarpc top --count 1 --interval 0.2 --json | meets '.clients[0] | .address == "127.0.0.4" and .read_bytes_per_s > 0'; }

it_says_who_and_why() {
  local load name=$'sm\\u001ball' real=$'sm\eall'
  mkdir "$real"
  mount -t tmpfs -o size=1M small "$real"
  reload -- plain
  reload credits=64 -- "$name" 'clients=["127.0.0.0/8"]'
  logged 'credits changes from 128 to 64'
  logged 'plain" is no longer exported'
  reload credits=64 -- "$name" 'squash="all"'
  logged 'all" was exported to 127.0.0.0/8 .read-write, squash root.; now to 127.0.0.0/8, ::1 .read-write, squash all'
  rdmarpc cp file "$top/sm%1ball?source=127.0.0.2"
  rdmarpc cp "$top/sm%1ball/file?source=127.0.0.3" - >/dev/null
  expect_json '.exports[0] | .rules[0].squash == "all" and
    [.clients[] | [.address, .read_bytes, .written_bytes]] == [["127.0.0.2", 0, 5], ["127.0.0.3", 5, 0]]' rdmarpc status --json
  expect 0 '^  127.0.0.3 +[0-9]+ +5 B +0 B +0$' rdmarpc status

  "$bin/rdmarpc" bench "$top/sm%1ball/file?source=127.0.0.4" --seconds 60 >/dev/null &
  load=$!
  started+=("$load")
  wait_for is_busiest
  expect 0 '^127.0.0.4 +[1-9][0-9]* .*/sm\\x1ball$' rdmarpc top --count 2 --interval 0.2
  kill "$load"

  for _ in 1 2; do expect 1 'No space' rdmarpc cp "$(random_file 3M)" "$top/sm%1ball"; done
  logged 'a disk is full: write of ".rdmarpc-.*" by user 0 at 127.0.0.1, in ".*all" on small .tmpfs, mounted at'
  [[ $(grep -c 'disk is full' "$log") == 1 ]] || fail "$(cat "$log")"
  curl -sS --noproxy '*' 127.0.0.1:9549/metrics >metrics
  promtool check metrics <./metrics
  expect 0 '^rdmarpc_export_errors_total.export=".*all",code="NFS3ERR_NOSPC". [1-9]' cat metrics
  expect 0 '^rdmarpc_export_bytes_total.export=".*all",direction="read". [1-9]' cat metrics
  { rdmarpc status && rdmarpc status --json && cat "$log" metrics; } >told
  lacks $'\e' told
}

for check in ${2:-clients_by_name a_silent_resolver_gives_no_wider_rule_and_stops_nobody_else
  groups_come_from_the_server directories_come_and_go mount_points_inside
  no_link_chooses_what_is_served a_hung_mount_holds_up_no_reload noexec_does_not_bind_clients
  it_says_who_and_why}; do
  "$check"
done
stop_server
