#!/usr/bin/env bash
# stat, mkdir, rm, mv, df, exports, ping and call, as an ordinary user runs them.
source "$(dirname "$0")/../support/lib.sh"
drop_privileges
cd "$scratch"
umask 027
user() { "${runner[@]}" "$@"; }

user mkdir export other outside
start_server rdmarpcd --listen iwarp://127.0.0.1:0 --export export --export other --state-dir state
wait_for grep -q ready "$log"
top=$url$scratch/export

# mkdir
expect 1 'No such file' rdmarpc mkdir "$top/a/b"
silent rdmarpc mkdir -p "$top/a/b/c/" "$top/a/./d/../e" "$top/a" "$top"
[[ $(find export -mindepth 1 -printf '%P:%m\n' | sort | xargs) == 'a/b/c:750 a/b:750 a/d:750 a/e:750 a:750' ]] ||
  fail "mkdir made $(find export)"
expect 1 'File exists' rdmarpc mkdir "$top/a" "$top/made%0A%FF"
[[ -d export/$'made\n\xff' ]] || fail "mkdir stopped at its first error"
expect 2 'bad URL' rdmarpc mkdir "$top/never" local
[[ ! -e export/never ]] || fail "mkdir began with a bad URL"
echo data | user tee export/a/file outside/precious >/dev/null
expect 1 'File exists' rdmarpc mkdir -p "$top/a/file"
expect 1 'Not a directory' rdmarpc mkdir -p "$top/a/file/x/y"
user ln -s nowhere export/dangling
expect 1 'File exists' rdmarpc mkdir -p "$top/dangling/x"

# stat
user ln -s a/file export/link
user touch -d '2001-02-03 04:05:06.000000007 UTC' export/a/file
expect_json ".name == \"file\" and .type == \"file\" and .size == 5 and .mode == 416
  and .file_id == $(stat -c %i export/a/file)" rdmarpc stat "$top/a/file" --json
expect_json '.type == "symlink" and .target == "a/file"' rdmarpc stat "$top/link" --json
TZ=UTC expect 0 'modified +2001-02-03 04:05:06.000000007 \+0000' rdmarpc stat -L "$top/link"
expect 0 '^".*/made\\n\\xff"$' rdmarpc stat "$top/made%0A%FF"
expect 1 'No such file' rdmarpc stat -L "$top/dangling"

# df and exports
expect_json ".total_bytes == $(stat -fc '%b * %S' export) and .total_files == $(stat -fc %c export)
  and .available_bytes <= .free_bytes" rdmarpc df "$top/a" --json
expect 0 '^space +[0-9.]+ .iB' rdmarpc df "$top"
expect_json "map(.path) | sort == [\"$scratch/export\", \"$scratch/other\"]" rdmarpc exports "$url" --json
expect 0 "^$scratch/other  .*127\." rdmarpc exports "$url/"

# mv
silent rdmarpc mv "$top/a/file" "$top/a/b"
silent rdmarpc mv "$top/a/b/file" "$top/renamed%3F"
silent rdmarpc mv "$top/a/e/" "$top/new/"
silent rdmarpc mv "$top/link" "$top/dangling"
[[ $(cat 'export/renamed?') == data && -d export/new && $(readlink export/dangling) == a/file ]] ||
  fail "mv left $(find export)"
user ln -s 'renamed?' export/alias
expect 1 'the same file' rdmarpc mv "$top/alias" "$top/renamed%3F"
expect 1 'the same file' rdmarpc mv "$top/alias" "$top"
expect 2 'no wildcard' rdmarpc mv "$top/alias" "$top/new?"
expect 2 'no wildcard' rdmarpc rm -r "$top/new/?"
user ln -s ../other export/out
user ln -s '../other/../export/renamed?' export/detour
expect 1 'leads out of the export' rdmarpc mv "$top/renamed%3F" "$top/out"
expect 1 'may be what the link leads to' rdmarpc mv "$top/detour" "$top/renamed%3F"
silent rdmarpc rm "$top/"{alias,out,detour}
expect 1 'Not a directory' rdmarpc mv "$top/renamed%3F" "$top/absent/"
expect 1 'Invalid argument' rdmarpc mv "$top/a" "$top/a/b"
expect 1 'leads out of the export' rdmarpc mv "$top/a" "$url$scratch/other"
expect 1 'No such file' rdmarpc mv "$top/absent" "$top/x"
expect 2 'use cp' rdmarpc mv "$top/a" "tcp://127.0.0.1:1$scratch/export/z"

# A link is no way around a file's mode.
user install -m 400 /dev/null outside/sealed
expect 1 'Permission denied' rdmarpc cp -r "$top/dangling" outside/sealed
rm outside/sealed

# rm follows no link, and leaves only what it must.
user ln -s "$scratch/outside" export/a/b/out
user ln -s ../new export/a/inside
user touch export/new/kept export/a/d/locked
user chmod 500 export/a/d
expect 1 'add -r' rdmarpc rm "$top/a"
expect 1 'Not a directory' rdmarpc rm -r "$top/a/inside/"
for path in '' / /. /a/.. /a/../; do expect 1 'top of an export|last name|has ".."' rdmarpc rm -r "$top$path"; done
expect 1 'not everything was removed: 1 error$' rdmarpc rm -r "$top/a"
[[ $(find export/a export/new outside | sort | xargs) == \
  'export/a export/a/d export/a/d/locked export/new export/new/kept outside outside/precious' ]] ||
  fail "rm left $(find export outside)"
user chmod 700 export/a/d
expect 1 'No such file' rdmarpc rm "$top/absent"
silent rdmarpc rm -rf "$top/"{a,absent/too,new/,dangling,renamed%3F,made%0A%FF}
silent ls -A export

# ping
expect_json '.versions == [3, 4] and .version == 4' rdmarpc ping "$url" --program 100003 --json
expect 0 'program 542264641, version 1$' rdmarpc ping "$url" --program 542264641
expect 5 PROG_MISMATCH rdmarpc ping "$url" --program 100003 --version 1

# call: MOUNT's MNT, and GETATTR of the handle that it gives.
silent rdmarpc call "$url" 100003 3 0
path=$scratch/export
python3 -c 'import sys; p = sys.argv[1].encode()
sys.stdout.buffer.write(len(p).to_bytes(4, "big") + p + bytes(-len(p) % 4))' "$path" >mount.xdr
rdmarpc call "$url" 100005 3 1 --file - --auth-sys --output - <mount.xdr >mounted.xdr
read -ra words <<<"$(od -An -v -tx4 --endian=big mounted.xdr | xargs)"
[[ ${words[0]} == 00000000 ]] || fail "MNT gave ${words[*]}"
handle=("${words[@]:1:1+(16#${words[1]}+3)/4}")
expect 0 '^00000000 00000002 000001e8 ' rdmarpc call "$url" 100003 3 1 "${handle[@]}" --auth-sys
expect_json '.bytes == 88 and (.results | startswith("0000000000000002"))' \
  rdmarpc call "$url" 0x186a3 3 1 "${handle[*]}" --auth-sys --json
expect 1 GARBAGE_ARGS rdmarpc call "$url" 100003 3 1 --auth-sys
expect 5 PROC_UNAVAIL rdmarpc call "$url" 100003 3 99
expect 2 'multiple of 4' rdmarpc call "$url" 100003 3 1 00
expect 2 'not pairs of hexadecimal' rdmarpc call "$url" 100003 3 1 0x000000
expect 1 'absent' rdmarpc call "$url" 100003 3 1 --file absent
