#!/usr/bin/env bash
# What "cmake --install" gives an operator: the unit, the configuration, the man pages and the manual.
source "$(dirname "$0")/../support/lib.sh"
cd "$scratch"
unit=lib/systemd/system/rdmarpcd.service
install_to() { cmake --install "$bin/.." --prefix "$1" >/dev/null; }

# A prefix that is relative, with characters that mean something in a unit.
install_to 'my 100%n'
prefix="$scratch/my 100%n"
config=$prefix/etc/rdmarpc/rdmarpcd.toml
manual=$prefix/share/doc/rdmarpc
cp "$prefix/$unit" .
mkdir rdmarpcd.service.d
cp "$manual/examples/export.conf" rdmarpcd.service.d
silent systemd-analyze verify --man=no ./rdmarpcd.service # It also looks for the programs.
systemd-analyze security --offline=true --threshold=40 ./rdmarpcd.service | tail -1
expect 0 "^ExecStart=.* --config \"${config/\%/%%}\"$" cat rdmarpcd.service
expect 0 'is valid' "$prefix/bin/rdmarpcd" --config "$config" --check
expect 0 'Creating user .?rdmarpc' systemd-sysusers --dry-run --root "$prefix" "$prefix/lib/sysusers.d/rdmarpcd.conf"

expect 0 '^\.TH "rdmarpc" "1"' cat "$prefix/share/man/man1/rdmarpc.1"
expect 0 '^\.TH "rdmarpcd" "8"' cat "$prefix/share/man/man8/rdmarpcd.8"
expect 0 'peer_timeout' cat "$prefix/share/man/man8/rdmarpcd.8"
for program in rdmarpc rdmarpcd; do
  expect 0 '^complete -F' cat "$prefix/share/bash-completion/completions/$program"
done

# No link leads out of the installed manual.
grep -roP --include '*.md' '\]\(\K(?!https?:)[^)#]+(?=[)#])' "$manual" >links
while IFS=: read -r page target; do
  [[ -e ${page%/*}/$target ]] || fail "${page#"$manual/"} links to $target, which is not installed"
done <links

# An administrator's file is kept, even if it is a link to a disk that is not mounted.
echo 'credits = 7' >"$config"
install_to "$prefix"
[[ $(cat "$config") == 'credits = 7' ]] || fail "the configuration was replaced"
ln -sf "$scratch/absent" "$config"
install_to "$prefix"
[[ -L $config && ! -e absent ]] || fail "the link was replaced or followed"

# As a packager installs it.
DESTDIR=$scratch/staged install_to /usr
expect 0 '^ExecStart="/usr/bin/rdmarpcd" --config "/etc/rdmarpc/rdmarpcd.toml"$' cat "staged/usr/$unit"
expect 0 '^ExecReload="/usr/bin/rdmarpc" reload$' cat "staged/usr/$unit"
cmp staged/etc/rdmarpc/rdmarpcd.toml staged/usr/share/doc/rdmarpc/examples/rdmarpcd.toml
