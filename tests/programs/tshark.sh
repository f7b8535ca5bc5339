#!/usr/bin/env bash
# tshark and our codecs must read the same headers in a capture of our own traffic.
source "$(dirname "$0")/../support/namespace.sh"
cd "$scratch"

tcpdump -i lo -B 65536 -Z root --immediate-mode -U -w own.pcap tcp port 20049 2>tcpdump.log &
capturer=$!
started+=("$capturer")
wait_for grep -q listening tcpdump.log
start_server rdmarpcd
[[ $url == iwarp://127.0.0.1:20049 ]] || fail "the default listener is $url"

rdmarpc ping "$url" --count 3
check_echo "$url" "$(random_file 1001)"
check_echo "$url" "$(random_file 4097)"
check_echo "$url?segment=4096" "$(random_file 20001)"
expect 1 ERR_CHUNK rdmarpc echo "$url?ird=0" 4097.bin -o out
"$bin/long_call" "$url"
stop_server
# Eight calls and five requests for a grant, each with its reply.
has_all_messages() { [[ $("$bin/capture_fields" own.pcap | tee ours | wc -l) == 26 ]]; }
wait_for has_all_messages
kill -INT "$capturer"
wait "$capturer"

fields=()
for field in xid version flow_control msg_type reads_count writes_count reply_count position \
  rdma_handle rdma_length rdma_offset errcode; do
  fields+=(-e "rpcordma.$field")
done
tshark -r own.pcap -Y rpcordma -T fields "${fields[@]}" 2>/dev/null | diff ours - || fail "tshark disagrees"
tshark -r own.pcap -V 2>/dev/null >decoded
grep -q 'Good CRC32' decoded || fail "tshark checked no CRC"
lacks 'Bad CRC32' decoded || fail "tshark found a bad CRC"
