#!/usr/bin/env bash
# The example file, the manual and the completion keep up with the programs.
source "$(dirname "$0")/../support/lib.sh"
project=$(readlink -f "$(dirname "$0")/../..")
example=$project/config/rdmarpcd.toml
cd "$scratch"
expect 0 'is valid' "$bin/rdmarpcd" --config "$example" --check
sed -E 's/^#([a-z[])/\1/' "$example" >all.toml
expect 0 'is valid' "$bin/rdmarpcd" --config all.toml --check

# An unknown key's error lists the known ones.
keys=0
for table in '' '[limits]' '[metrics]' '[[export]]'; do
  printf '%s\nunknown = 1\n' "$table" >bad.toml
  for key in $("$bin/rdmarpcd" --config bad.toml 2>&1 | grep -oP 'the keys here are \K.*' | tr -d ,); do
    grep -qE "^\[*$key( =|])" all.toml || fail "the example lacks $key"
    grep -qE "\`\[*([a-z]+\.)?$key]*\`" "$project/docs/man/rdmarpcd.md" || fail "the manual lacks $key"
    keys=$((keys + 1))
  done
done
((keys > 25)) || fail "only $keys keys were listed"

# completions WORD...
completions() {
  PATH=$bin:$PATH bash -c 'source /usr/share/bash-completion/bash_completion; source "$0"
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"; COMP_POINT=${#COMP_LINE}
    _rdmarpc "$1"; echo "${COMPREPLY[*]}"' "$project/packaging/completion.bash" "$@"
}
commands='ls cp mv rm mkdir stat df exports ping call echo bench check status top reload doctor'
[[ $(completions rdmarpc '') == "$commands" ]] || fail "$(completions rdmarpc '')"
[[ $(completions rdmarpcd --rea) == '--read-depth --read-only' ]] || fail "$(completions rdmarpcd --rea)"
for flag in $(completions rdmarpcd -); do
  grep -qe "$flag\b" "$project/docs/man/rdmarpcd.md" || fail "the manual lacks $flag"
done
for command in $(completions rdmarpc ''); do
  flags=$(completions rdmarpc "$command" -)
  [[ $flags == *--help* ]] || fail "$command has only these flags: $flags"
  for flag in $flags; do
    grep -qe "$flag\b" "$project/docs/man/rdmarpc.md" || fail "the manual lacks $command $flag"
  done
done

# The manual names each package that the build needs.
packages=$(sed -n '/^build_packages=(/,/)/p' "$project/dev" | tr -d ')' | sed 's/.*(//')
[[ $packages == *cmake* ]] || fail "dev has no list of packages"
for package in $packages; do
  grep -qF "\`$package\`" "$project/docs/installing.md" || fail "the manual lacks $package"
done
