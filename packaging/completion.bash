# shellcheck shell=bash
# Completes rdmarpc and rdmarpcd from their own --help.
_rdmarpc() {
  local cur prev words cword command
  _init_completion -n : || return
  command=("${words[0]}")
  if [[ $1 == *rdmarpc ]] && ((cword > 1)); then command+=("${words[1]}"); fi
  case $prev:$cur in
    --op:*) mapfile -t COMPREPLY < <(compgen -W 'null read write mix' -- "$cur") ;;
    --log-level:*) mapfile -t COMPREPLY < <(compgen -W 'debug info warning error' -- "$cur") ;;
    *:-*) mapfile -t COMPREPLY < <("${command[@]}" --help 2>/dev/null | grep -oP '^  (-\w,)*\K--[\w-]+' | grep "^$cur") ;;
    *rdmarpc:*) mapfile -t COMPREPLY < <("${command[@]}" --help | grep -oP '^  \K[a-z]+' | grep "^$cur") ;;
    *) _filedir ;;
  esac
}
complete -F _rdmarpc rdmarpc rdmarpcd
