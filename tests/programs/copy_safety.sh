#!/usr/bin/env bash
# Nobody gains access by a copy, and neither a failure nor a power cut loses both versions of a file.
source "$(dirname "$0")/../support/namespace.sh"
here=$(dirname "$(readlink -f "$0")")
chmod 755 "$scratch"
cd "$scratch"
umask 022
cp "$bin/rdmarpc" .
mkdir export local small
mount -t tmpfs export export
mount -t tmpfs local local
mount -t tmpfs -o size=3M small small
trap 'umount -l "$scratch"/{export,local,small}; clean_up' EXIT
start_server rdmarpcd --listen tcp://127.0.0.1:0 --export export --export small --no-root-squash --state-dir state
"$here/refusing_relay.py" "${url##*:}" 100227 >relay.port &
started+=($!)
wait_for test -s relay.port
relay="tcp://[::1]:$(cat relay.port)"
with_acls=$url$scratch/export
without_acls=$relay$scratch/export
new=$(random_file 3000001)
cp "$new" export/new

access() { getfacl -n "$1" | tail -n +2; }
has_mode() { [[ $(stat -c %a "$2") == "$1" ]] || fail "$2 has mode $(stat -c %a "$2"), not $1"; }
# old_file PATH ACL
old_file() {
  rm -f "$1"
  install -o 2000 -g 3000 /etc/passwd "$1"
  setfacl --set "$2" "$1"
}
# keeps_access PATH ACL COMMAND...
keeps_access() {
  old_file "$1" "$2"
  local before
  before=$(access "$1")
  rdmarpc "${@:3}"
  cmp "$new" "$1"
  [[ $(access "$1") == "$before" ]] || fail "'${*:3}' changed $before into $(access "$1")"
}

replaced_files_keep_their_acl() {
  local acl top
  mkdir {local,export}/heir
  setfacl -d -m u:1002:rw {local,export}/heir
  for acl in u::rw,u:1001:rw,g::-,o::- u::rw,u:1001:-,g::r,g:1003:rw,o::r u::rw,g::r,o::-; do
    keeps_access local/heir/f "$acl" cp "$without_acls/new" local/heir/f
    keeps_access local/heir/f "$acl" echo "$url" "$new" --output local/heir/f
    for top in "$with_acls" "$without_acls"; do
      keeps_access export/heir/f "$acl" cp "$new" "$top/heir/f"
    done
  done
  [[ $(ls -A export/heir) == f ]] || fail "a temporary file was left"
}

# Its members must not become the others, and get what those may do.
a_lost_group_gains_nothing() {
  local as_other=(setpriv --reuid 2001 --regid 2001 --clear-groups ./rdmarpc cp)
  mkdir -m 777 {local,export}/open
  old_file local/open/f u::rw,g::r,o::rw
  old_file export/open/f u::rw,g::r,o::rw
  "${as_other[@]}" "$with_acls/new" local/open/f
  "${as_other[@]}" "$new" "$with_acls/open/f"
  has_mode 644 local/open/f
  has_mode 644 export/open/f
}

new_files_give_no_more_than_their_source() {
  mkdir local/tree
  old_file local/tree/granted u::rw,u:1001:rw,g::-,o::-
  old_file local/tree/denied u::rw,u:1001:-,g::r,o::r
  setfacl --set u::rwx,u:1001:rx,g::-,o::- local/tree
  cp -a local/tree export/tree
  rdmarpc cp -r local/tree "$without_acls/up"
  rdmarpc cp -r "$with_acls/tree" local/down
  local copy
  for copy in export/up local/down; do
    has_mode 700 $copy
    has_mode 600 $copy/granted
    has_mode 600 $copy/denied
  done
}

new_files_obey_a_default_acl() {
  mkdir {local,export}/closed
  mkdir -m 555 export/frozen
  setfacl -d --set u::rwx,g::rx,o::- {local,export}/closed
  rdmarpc cp "$without_acls/new" local/closed
  has_mode 640 local/closed/new
  rdmarpc cp -r "$without_acls/frozen" local/closed
  has_mode 550 local/closed/frozen
  rdmarpc cp -r export/frozen "$without_acls/closed"
  has_mode 550 export/closed/frozen
}

overwriting_in_place_loses_nothing() {
  truncate -s 9M local/sparse
  dd if="$new" of=local/sparse bs=1M seek=2 conv=notrunc status=none
  cp "$new" export/holes
  rdmarpc cp local/sparse "$without_acls/holes"
  rdmarpc cp export/holes "$without_acls/holes" # Onto itself.
  cmp local/sparse export/holes
  (($(stat -c %b export/holes) < 8000)) || fail "the holes were filled"

  ln export/holes export/snapshot
  expect 1 'other hard links' rdmarpc cp "$new" "$without_acls/holes"
  rdmarpc cp "$new" "$with_acls/holes"
  cmp local/sparse export/snapshot

  echo old >small/f
  expect 1 'No space left.*new content is beside it' rdmarpc cp "$(random_file 2M)" "$relay$scratch/small/f"
  cmp 2M.bin small/.rdmarpc-*
}

our_server_replaces_a_file_in_one_step() {
  echo old >export/whole
  ln export/whole export/earlier
  rdmarpc cp "$new" "$with_acls/whole"
  cmp "$new" export/whole
  [[ $(cat export/earlier) == old ]] || fail "the old file was overwritten"
}

# LeakSanitizer does not work under strace.
traced() { ASAN_OPTIONS=detect_leaks=0 strace -f -y -o trace "$@"; }
# flushes PATTERN ARGUMENT...
flushes() {
  traced -e 'trace=/^(fsync|rename)' "$bin/rdmarpc" "${@:2}"
  [[ $(tr -d '\n' <trace) =~ $1 ]] || fail "'${*:2}' did not flush in order: $(cat trace)"
}

data_is_flushed_before_its_name() {
  local file='fsync\([0-9]+<[^>]*/\.rdmarpc-.*rename' directory='.*fsync\([0-9]+<[^>]*/local'
  flushes "$file$directory>" cp "$without_acls/new" local/flushed
  flushes "$file$directory>" echo "$url" "$new" --output local/flushed
  mkdir export/folder
  touch export/folder/f
  flushes "$file$directory/folder>$directory>" cp -r "$without_acls/folder" local
}

a_failed_call_leaves_the_old_file() {
  local calls
  mkdir local/failing
  echo old >local/failing/f
  for calls in fsync fchmod,fsetxattr; do
    expect 1 'Input/output error' traced -e "inject=$calls:error=EIO" "$bin/rdmarpc" cp "$without_acls/new" local/failing/f
    [[ $(cat local/failing/f) == old && $(ls -A local/failing) == f ]] || fail "a failed $calls did harm"
  done
}

# The download waits at its first rename, while the second file is replaced.
a_stale_handle_is_looked_up_again() {
  mkdir export/busy
  echo old | tee export/busy/{a,b} >/dev/null
  traced -e 'inject=/^rename:delay_exit=2s:when=1' "$bin/rdmarpc" cp -r "$with_acls/busy" local &
  local client=$!
  wait_for test -e local/busy/a
  echo new >export/b
  mv export/b export/busy/b
  wait "$client" || fail "the copy failed"
  cmp {local,export}/busy/b
}

a_leftover_is_named() {
  local server url log
  mkdir lost
  start_server rdmarpcd --listen tcp://127.0.0.1:0 --export lost --no-root-squash --state-dir state \
    --admin-socket lost.socket
  lose_server() {
    cat "$new"
    wait_for compgen -G 'lost/.rdmarpc-*' >/dev/null
    cat "$new" "$new"
    kill -KILL "$server"
    cat "$new"
  }
  expect 4 'the unfinished \.rdmarpc-[0-9a-f]+ may be left' \
    rdmarpc cp --timeout 2 - "$url$scratch/lost/file" < <(lose_server)
}

# A second argument picks one of these.
for check in ${2:-replaced_files_keep_their_acl a_lost_group_gains_nothing
  new_files_give_no_more_than_their_source new_files_obey_a_default_acl
  overwriting_in_place_loses_nothing our_server_replaces_a_file_in_one_step data_is_flushed_before_its_name
  a_failed_call_leaves_the_old_file a_stale_handle_is_looked_up_again a_leftover_is_named}; do
  "$check"
done
stop_server
