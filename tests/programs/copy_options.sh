#!/usr/bin/env bash
# cp with several sources, -p and -u, and with many files at a time; bench on files.
source "$(dirname "$0")/../support/namespace.sh"
chmod 755 "$scratch"
cd "$scratch"
umask 022
mkdir export local
mount -t tmpfs export export
trap 'umount -l "$scratch/export"; clean_up' EXIT
cp "$bin/rdmarpc" .
start_server rdmarpcd --listen iwarp://127.0.0.1:0 --export export --no-root-squash --state-dir state
top=$url$scratch/export

several_sources() {
  mkdir -p local/{a,b,back} export/into
  echo 1 >local/a/one
  echo 2 >local/a/two
  echo 3 >local/b/one
  rdmarpc cp -r local/a/{one,two} local/b "$top/into"
  rdmarpc cp -r "$top"/into/{one,two,b} local/back
  [[ $(cat local/back/{one,two,b/one}) == $'1\n2\n3' ]] || fail "several sources were mixed up"
  expect 2 'several sources need a directory' rdmarpc cp local/a/{one,two} "$top/into/one"
  expect 2 'several sources need a directory' rdmarpc cp "$top"/into/{one,two} local/absent
  expect 2 'one of FROM and TO' rdmarpc cp local/a/one "$top/into/two" local/back
  rm export/into/{one,two}
  expect 1 'earlier source has the same name' rdmarpc cp local/{a,b}/one "$top/into"
  expect 1 'not complete: 2 errors' rdmarpc cp local/absent local/b local/a/two "$top/into"
  [[ $(cat export/into/{one,two}) == $'1\n2' ]] || fail "a good source was left out"
  rdmarpc cp -r local/a/. local/b/. "$top/into"
  [[ $(cat export/into/one) == 3 ]] || fail "the later tree did not win"
}

odd_names() (
  mkdir local/odd export/odd
  cd local/odd
  echo precious >id
  for name in '[a,b]' '[id]' -x ls; do echo "$name" >"./$name"; done
  rdmarpc cp -- '[a,b]' -x '[id]' ls "$top/odd"
  rdmarpc cp "$top/odd/ls" '[id]'
  rdmarpc cp "$top/odd/ls" -- -y
  [[ $(cat id '[id]' ./-y ../../export/odd/{'[a,b]',-x}) == $'precious\nls\nls\n[a,b]\n-x' ]] || fail "a name was misread"
  expect 2 'not expected: --wrong' rdmarpc cp id "$top/odd" --wrong
)

no_link_of_the_servers_is_followed() {
  mkdir export/trap local/trapped
  echo precious >local/victim
  ln -s ../victim export/trap/one
  expect 1 'earlier source' rdmarpc cp -r "$top/trap/." "$top/into/one" local/trapped
  [[ $(cat local/victim) == precious ]] || fail "a link was followed"
}

# The copy waits at the pipe, after its survey.
a_swapped_source_gets_no_owner() {
  mkfifo local/pipe
  install -m 4755 /etc/passwd local/swapped
  install -o 2000 /etc/group local/other
  { mv local/other local/swapped; } >local/pipe &
  expect 1 'replaced during the copy' rdmarpc cp -p local/{pipe,swapped} "$top"
  [[ ! -e export/swapped ]] || fail "it was copied"
}

a_lost_server_is_given_up_once() {
  local client status=0
  mkdir local/large
  for name in {1..30}; do head -c 5M /dev/zero >"local/large/$name"; done
  "$bin/rdmarpc" cp -r --timeout 0.3 local/large "$top" 2>said &
  client=$!
  until has_files export/large || ! kill -0 "$client"; do :; done
  kill -STOP "$server"
  timeout 8 tail --pid "$client" -s 0.1 -f /dev/null || fail "each waiting file took its own timeout"
  kill -CONT "$server"
  wait "$client" || status=$?
  ((status == 4)) || fail "the copy ended with status $status: $(cat said)"
}

# update FROM TO SOURCE COPY   the last two are the file on the disk.
update() {
  echo same >"$3"
  rdmarpc cp -u "$1" "$2"
  echo SAME >"$4"
  touch -r "$3" "$4"
  rdmarpc cp -u "$1" "$2"
  [[ $(cat "$4") == SAME ]] || fail "-u copied a file of the same size and time"
  touch -d '-1 day' "$3"
  rdmarpc cp -u "$1" "$2"
  cmp "$3" "$4"
  [[ $(stat -c %y "$3") == "$(stat -c %y "$4")" ]] || fail "-u did not keep the time"
  echo longer >"$3"
  touch -r "$4" "$3"
  rdmarpc cp -u "$1" "$2"
  cmp "$3" "$4"
}

updates() {
  update local/up "$top/up" local/up export/up
  update "$top/down" local/down export/down local/down
}

a_set_id_bit_goes_with_its_owner() {
  mkdir -m 777 {local,export}/open
  install -m 6755 -o 2000 -g 3000 /etc/passwd local/program
  cp -p local/program export
  local as_other=(setpriv --reuid 2001 --regid 2001 --groups 3000 ./rdmarpc cp -p)
  "${as_other[@]}" local/program "$top/open"
  "${as_other[@]}" "$top/program" local/open
  [[ $(stat -c '%a %u %g' {local,export}/open/program | uniq) == '2755 2001 3000' ]] ||
    fail "wrong owners or modes: $(ls -ln {local,export}/open)"
}

a_name_that_fails_splits_no_others() {
  mkdir -p {local,export}/linked export/linked/a
  echo data >local/linked/a
  ln local/linked/{a,b}
  ln local/linked/{a,c}
  expect 1 'not a regular file' rdmarpc cp -rp local/linked "$top"
  [[ export/linked/b -ef export/linked/c ]] || fail "the other names were not linked"
}

a_time_that_nfs_lacks_is_named() {
  install -m 640 /etc/passwd local/ancient
  touch -d 1960-01-01 local/ancient
  expect 1 'times run from 1970' rdmarpc cp -p local/ancient "$top"
  cmp {local,export}/ancient
  [[ $(stat -c %a export/ancient) == 640 ]] || fail "the mode was not kept"
}

has_files() { [[ $(find "$1" -type f -print -quit 2>/dev/null) ]]; }
# interrupted FROM TO COPY
interrupted() {
  local client status=0
  "$bin/rdmarpc" cp -r "$1" "$2" &
  client=$!
  until has_files "$3" || ! kill -0 "$client"; do :; done
  kill -TERM "$client"
  wait "$client" || status=$?
  ((status == 143)) || fail "the copy ended with status $status"
  silent find "$3" -name '.rdmarpc-*'
}

many_files() {
  mkdir -p export/many/{1..60}
  for folder in export/many/*; do echo "$folder" | tee "$folder"/{1..100} >/dev/null; done
  interrupted export/many "$top/cut" export/cut
  interrupted "$top/many" local/cut local/cut
  (ulimit -n 40 && rdmarpc cp -r "$top/many/1" "$top/many/2" local && rdmarpc cp -r local/1 "$top")
  diff -r export/many/1 export/1
  if [[ $(ldd ./rdmarpc) != *asan* ]]; then # That needs terabytes of addresses.
    (ulimit -v 400000 && rdmarpc cp -r "$top/many/3" local && rdmarpc cp -r local/3 "$top")
    diff -r export/many/3 export/3
  fi
}

many_extents_need_little_memory() {
  [[ $(ldd ./rdmarpc) != *asan* ]] || return 0
  python3 -c 'import os
file = os.open("local/holes", os.O_WRONLY | os.O_CREAT, 0o644)
for extent in range(3000): os.pwrite(file, os.urandom(4096), extent * 16384)'
  (ulimit -v 400000 && rdmarpc cp local/holes "$top")
  cmp local/holes export/holes
}

a_signal_ends_the_wait_for_a_pipe() {
  local client status=0 pipe
  mkdir local/beside export/piped
  touch local/beside/{1..100}
  mkfifo local/stalled
  exec {pipe}<>local/stalled
  timeout -k 20 60 "$bin/rdmarpc" cp local/beside/* local/stalled "$top/piped" &
  client=$!
  wait_for ls export/piped/{1..100} &>/dev/null
  wait_for compgen -G 'export/piped/.rdmarpc*' >/dev/null
  kill -TERM "$client"
  wait "$client" || status=$?
  exec {pipe}>&-
  ((status == 143)) || fail "cp ended with status $status"
  silent diff -r local/beside export/piped
}

bench_leaves_nothing() {
  mkdir export/bench
  expect 0 '^write of 1 MiB, depth 2' rdmarpc bench "$top/bench" --op write --depth 2 --seconds 0.1
  expect_json '.op == "read" and .files == 1' rdmarpc bench "$top/bench" --seconds 0.1 --json
  expect 124 '' timeout 1 "$bin/rdmarpc" bench "$top/bench" --op create --depth 8 --threads 2 --seconds 60
  silent ls -A export/bench
  expect 0 'warning: iwarp://127.0.0.1:9 is down' rdmarpc bench "$url,127.0.0.1:9" --seconds 0.1
  expect 0 '^read of 2 B' rdmarpc bench "$top/into/two" --seconds 0.1
  expect 2 'need a directory' rdmarpc bench "$top/program" --op write
  expect 2 'need a URL with' rdmarpc bench "$url" --op create
  expect 2 'at least --threads' rdmarpc bench "$url" --threads 2 --depth 1
  expect_json '.connections == 3 and .threads == 2 and .calls > 0' \
    rdmarpc bench "$url/" --op mix --connections 3 --threads 2 --seconds 0.1 --json
}

# The server is stopped meanwhile, so that the second signal comes before the clean-up ends.
only_a_second_key_press_skips_the_clean_up() {
  local client status=0 bench=("$bin/rdmarpc" bench --op create --seconds 60 --timeout 60)
  mkdir export/{signalled,pressed}
  "${bench[@]}" "$top/signalled" &
  client=$!
  wait_for has_files export/signalled
  kill -STOP "$server"
  for _ in 1 2; do kill -TERM "$client" && sleep 0.1; done
  kill -CONT "$server"
  wait "$client" || status=$?
  ((status == 143)) || fail "bench ended with status $status"
  silent ls -A export/signalled

  mkfifo keys
  { wait_for has_files export/pressed && kill -STOP "$server" && for _ in 1 2; do printf '\3' && sleep 0.1; done; } >keys &
  expect 130 '' timeout 30 script -qec "exec $(printf '%q ' "${bench[@]}" "$top/pressed")" /dev/null <keys
  kill -CONT "$server"
}

# A second argument picks one of these.
for check in ${2:-several_sources odd_names no_link_of_the_servers_is_followed
  a_swapped_source_gets_no_owner a_lost_server_is_given_up_once updates a_set_id_bit_goes_with_its_owner
  a_name_that_fails_splits_no_others a_time_that_nfs_lacks_is_named many_files
  many_extents_need_little_memory a_signal_ends_the_wait_for_a_pipe bench_leaves_nothing
  only_a_second_key_press_skips_the_clean_up}; do
  "$check"
done
stop_server
