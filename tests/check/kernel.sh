# shellcheck shell=bash disable=SC2154  # kernel/lib.sh sets the variables.
# rdmarpc check on the guest's device. It needs check_guest_export's daemon.

# passes_conformance SKIPPED   SKIPPED is a JSON array of the checks that the device cannot run.
passes_conformance() {
  expect_json ".counts.pass >= 30 and [.checks[] | select(.result != \"pass\") | .name] == $1
    and (.devices | length == 1 and .[0].ports[0].state == \"active\") and (.bench | length) == 4" \
    guest_rdmarpc check "rdma://$GUEST_IP:7010/dev/shm/export" --faults --timeout 30 --json
  silent guest 'find /dev/shm/export -name ".rdmarpc-*"'
}

# stalls_behind_reads URL
stalls_behind_reads() {
  expect 1 '^fail: weakness .* read-stall: .* replies stall behind a Read: 0 of 8' \
    rdmarpc check "$1" --only read-stall
}

# Needs kernel-nfsd too. Our own iWARP can do what siw cannot: be invalidated, and hold a Read.
check_conformance_on_siw() {
  local nfsd="iwarp://$GUEST_IP/srv/export?crc=off" ours theirs
  passes_conformance '["invalidation-refused", "invalidation-offered", "invalidated-handle"]'
  expect_json '.counts.pass == 5' rdmarpc check "iwarp://$GUEST_IP:7010?crc=off" --json \
    --only={invalidation-refused,invalidation-offered,invalidated-handle,read-depth,read-stall}

  # These two mostly wait.
  stalls_behind_reads "iwarp://$GUEST_IP:7012?crc=off" &
  ours=$!
  stalls_behind_reads "$nfsd" &
  theirs=$!
  expect_json '.counts.pass == 5' rdmarpc check "$nfsd" --json \
    --only={read-depth,read-chunk-16,write-chunk-16,long-reply,resent-call}
  # On one processor, timing may not prove the stall. It must never hide it.
  guest_rdmarpc check "rdma://$GUEST_IP:7012/dev/shm/export" --only read-stall >"$scratch/timed" || true
  expect 0 'replies stall behind a Read|no reply passed the Reads' cat "$scratch/timed"
  wait "$ours"
  wait "$theirs"
  silent guest 'find /srv/export /dev/shm/export -name ".rdmarpc-*"'
}
