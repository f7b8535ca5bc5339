#!/usr/bin/env bash
# Plants one bug at a time in a copy of the sources, and requires the simulation to name it.
set -euo pipefail
project=$(readlink -f "$(dirname "$0")/../..")
work=$project/build/planted
mkdir -p "$work/source"
git -C "$project" ls-files -co --exclude-standard | tar -C "$project" -cf - -T - | tar -C "$work/source" -xf -
cmake -S "$work/source" -B "$work" -G Ninja --log-level=WARNING -DRDMARPC_TESTS=ON -DCMAKE_BUILD_TYPE=None >/dev/null

# plant NAME FILE EDIT VERDICT
plant() {
  local copy=$work/source/$2 output first=1
  sed -i "$3" "$copy"
  ! cmp -s "$project/$2" "$copy" || { echo "the edit for $1 no longer applies"; exit 1; }
  cmake --build "$work" --target simulate >/dev/null
  cp "$project/$2" "$copy"
  # A seed may fail with another symptom of the bug. A later one must then name it.
  while ((first <= 2000)); do
    output=$("$work/bin/simulate" "$first" $((2001 - first)) || true)
    echo "$1: $output"
    ! grep -q "failed:.*$4" <<<"$output" || return 0
    [[ $output =~ ^seed\ ([0-9]+)\ failed ]] || break
    first=$((BASH_REMATCH[1] + 1))
  done
  echo "the checkers missed it"
  exit 1
}

plant 'a Read beyond ORD' rpc/channel/rdma/responder.cpp \
  's/std::min(link.ord,/std::min(link.ord + 1,/' 'beyond ORD'
plant 'a leaked credit' rpc/channel/rdma/requester.cpp \
  's/credits_.give_back(1);/if (!exchange->overdue) &/' '\(credit has leaked\|calls still fail\)'
plant 'a buffer returned before revocation' rpc/channel/rdma/requester.cpp \
  's/^    exchange.revoking = true;/&release(exchange);/; s/^      release(exchange);//' 'memory was exposed'
plant 'a reply before its Receive is replaced' rpc/channel/rdma/responder.cpp \
  '/Before the reply/{h;d}; /submit(chain_/G' 'before its Receive is replaced'
plant 'a bypassed cache' rpc/server/dispatcher.cpp \
  's/entry->options->cache_replies/false/' 'ran twice'
plant 'a change that moves to another server' rpc/client/client_core.cpp \
  's/if (call.keeps_first_address) call/if (false) call/' 'ran on two servers'
plant 'a reverse call beyond the grant' rpc/channel/reverse/requester.cpp \
  's/used_credits() < window_/used_credits() <= window_/' 'beyond the grant'
plant 'a leaked reverse credit' rpc/channel/reverse/requester.cpp \
  's/abandoned_.erase(message.xid)/abandoned_.count(message.xid)/' 'reverse credit has leaked'
