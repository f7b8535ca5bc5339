#!/usr/bin/env bash
# --export, ls and cp as an ordinary user runs them, and libnfs as a client.
source "$(dirname "$0")/../support/lib.sh"
drop_privileges
cd "$scratch"
umask 022
user() { "${runner[@]}" "$@"; }

user mkdir export local
serve=(rdmarpcd --listen iwarp://127.0.0.1:0 --listen tcp://127.0.0.1:0 --export export --state-dir state)
start_server "${serve[@]}"
wait_for grep -q ready "$log"
tcp=$(grep -oP 'listening on \Ktcp.*' "$log")
top=$url$scratch/export
expect 0 "every caller acts as this daemon's user" cat "$log"
expect 0 "mount -t nfs -o vers=3,proto=rdma,port=${url##*:},mountproto=tcp,mountport=${tcp##*:},nolock 127.0.0.1:$scratch/export /mnt" cat "$log"

for size in 0 1 4097 1048576 40000001; do
  file=$(random_file "$size")
  for target in "$top/f" "$top/f?segment=4096&ird=1" "$tcp$scratch/export/f"; do
    rdmarpc cp "$file" "$target"
    cmp "$file" export/f
    rdmarpc cp "$target" local --mount-port "${tcp##*:}"
    cmp "$file" local/f
  done
done
rdmarpc cp - "$top/pi%70ed" <"$file"
rdmarpc cp "$top/piped" - | cmp - "$file"
expect 0 '\[#* *\] +[0-9]+%' script -qec "${runner[*]} $bin/rdmarpc cp $top/f /dev/null" /dev/null

# A tree, with the names and files that are hard to get right.
long=$(printf 'n%.0s' {1..255})
user mkdir -p tree/{empty,locked,a/b}
names=('a b' $'line\nbreak' $'\xff\xfe' $'\e[31m' '"quoted"' é "$long" locked/file)
user touch "${names[@]/#/tree/}"
user ln -s ../nowhere tree/a/dangling
user install -m 755 4097.bin tree/a/b/program
user truncate -s 5G tree/sparse
user dd if=4097.bin of=tree/sparse bs=1M seek=4100 conv=notrunc status=none
chmod 555 tree/locked
describe() { (cd "$1" && find . ! -type d -printf '%p %y %m %s %l\n' -o -printf '%p %m\n' | sort); }
rdmarpc cp -r tree "$top"
diff <(describe tree) <(describe export/tree)
cmp -n 8192 -i $((4100 << 20)):0 export/tree/sparse <(cat 4097.bin /dev/zero)
(($(stat -c %b export/tree/sparse) < 1000)) || fail "the holes were filled"
user truncate -s 50M {,export/}tree/sparse
rdmarpc cp -r "$top/tree" back
diff <(describe tree) <(describe back)
diff -r --no-dereference tree back
(($(stat -c %b back/sparse) < 1000)) || fail "the holes were filled"
rdmarpc cp -r export/tree/a "$top/tree/a/b" # Into itself.
[[ -e export/tree/a/b/a/b/program && ! -e export/tree/a/b/a/b/a ]] || fail "a copy into itself went wrong"

rdmarpc ls "$top/tree" >listed
diff listed - <<END
"\\x1b[31m"
"\\"quoted\\""
a
a b
empty
"line\\nbreak"
locked
$long
sparse
é
"\\xff\\xfe"
END
expect 0 '^lrwxrwxrwx .* dangling -> \.\./nowhere$' rdmarpc ls -l "$top/tree/a/dangling"
expect_json '.[-1].url_name == "%FF%FE" and .[8].size == 52428800 and .[6].mode == 365' rdmarpc ls --json "$top/tree"
expect 0 '^"\\xff\\xfe"$' rdmarpc ls "$top/tree/%FF%FE"

# A link that is in the way below the top is not followed, on either side.
user mkdir -p trap outside export/trap
user ln -s ../outside trap/a
user ln -s ../outside/file trap/é
expect 1 'cannot create "trap/./a": File exists' rdmarpc cp -r "$top/tree/." trap
[[ -z $(ls outside) && ! -L trap/é && -d trap/empty ]] || fail "cp followed a link, or did not go on"
user ln -s ../tree export/trap/a
expect 1 'is not a directory' rdmarpc cp -r tree/a "$top/trap"
user ln -s f export/link
rdmarpc cp 1.bin "$top/link"
cmp 1.bin export/f

user mkfifo tree/empty/pipe
expect 1 'it is a device, a pipe or a socket' rdmarpc cp -r tree/empty "$top"
expect 2 'is a directory; add -r' rdmarpc cp tree "$top"
expect 2 'is a directory; add -r' rdmarpc cp "$top/tree" local
expect 2 'must be a local path' rdmarpc cp 1.bin local
expect 2 'absolute/path' rdmarpc ls "$url"
expect 1 'cannot read "missing": No such file' rdmarpc cp missing "$top"
expect 1 'cannot list ".*/missing" on the server: No such file' rdmarpc ls "$top/missing"
expect 1 'No such file' rdmarpc cp 1.bin "$top/missing/"
expect 1 'No such file' rdmarpc cp "$top/f" missing/
expect 1 'Permission denied' rdmarpc cp 1.bin "$top/tree/locked"
expect 1 "is in no export; the server has \"$scratch/export\"" rdmarpc ls "$url/etc"
expect 1 'No space left' rdmarpc cp "$top/piped" /dev/full

libnfs() { echo "nfs://127.0.0.1$scratch/export$1?nfsport=${tcp##*:}&mountport=${tcp##*:}"; }
expect 0 ' 4097 b/program' nfs-ls -R "$(libnfs /tree/a)"
nfs-cat "$(libnfs /tree/a/b/program)" | cmp - 4097.bin
nfs-cp "$file" "$(libnfs /by-libnfs)"
cmp "$file" export/by-libnfs
nfs-cp "$(libnfs /by-libnfs)" from-libnfs
cmp "$file" from-libnfs

# An upload that is interrupted leaves the old file. One that loses its server goes on.
has_partial_file() { [[ $(find export -maxdepth 1 -name '.rdmarpc-*' -size +0) ]]; }
for ending in signal restart; do
  { cat "$file"; wait_for test -e "$ending.done"; cat "$file"; } | "${runner[@]}" "$bin/rdmarpc" cp - "$top/f" &
  client=$!
  wait_for has_partial_file
  cmp 1.bin export/f
  if [[ $ending == signal ]]; then
    kill -TERM "$client"
  else
    kill -KILL "$server"
    wait "$server" || true
    start_server "${serve[@]/iwarp:*/$url}"
  fi
  touch "$ending.done"
  status=0
  wait "$client" || status=$?
  [[ $ending:$status =~ signal:143|restart:0 ]] || fail "cp ended with status $status"
  ! has_partial_file || fail "a partial file was left"
done
cat "$file" "$file" | cmp - export/f
stop_server

echo damaged >state/handle-key
expect 1 'handle-key" is damaged' user "$bin/${serve[0]}" "${serve[@]:1}"
expect 2 'cannot export "missing": No such file' "$bin/rdmarpcd" --export missing
expect 2 'not a directory' "$bin/rdmarpcd" --export 1.bin
expect 2 'not an address or a range' "$bin/rdmarpcd" --export export --allow 10.0.0.0/33
chmod -R u+w .
