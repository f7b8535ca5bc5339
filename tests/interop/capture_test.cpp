#include "tests/interop/capture.h"

#include <set>

#include "proto/rpc_message.h"
#include "proto/rpcrdma/read_plan.h"
#include "proto/rpcrdma/write_back.h"
#include "tests/support/data.h"

namespace rdmarpc::test {
namespace {

using namespace proto;

/// Checks an RPC header against its encoding, and returns whether it is a call's.
bool check_rpc_header(Bytes message, std::uint32_t xid) {
  XdrReader in(message);
  Data again(message.size());
  XdrWriter out(again);
  const bool is_call = must(peek_prefix(message)).type == MessageType::kCall;
  if (is_call) {
    CallHeader call;
    REQUIRE_FALSE(decode_call(in, call));
    encode_call(out, xid, call.procedure, call.has_auth_sys ? &call.auth_sys : nullptr);
  } else if (const std::optional<Rejection> rejection = decode_reply(in)) {
    encode_rejection(out, xid, *rejection);
  } else {
    encode_success(out, xid);
  }
  REQUIRE(in.ok());
  CHECK(Data(out.written()) + in.rest() == Data(message));
  return is_call;
}

TEST_CASE("All 198 messages between Linux's client and server decode, and encode the same") {
  const auto sends = read_sends(RDMARPC_CAPTURES "/linux-6.1-nfs3-siw.pcap");
  REQUIRE(sends.size() == 198);
  std::map<std::uint32_t, TransportHeader> calls;
  std::set<std::string> shapes;
  for (const Data send : sends) {
    XdrReader in(send);
    TransportHeader header;
    REQUIRE(decode_header(in, header) == HeaderCheck::kOk);
    Data again(header.encoded_size());
    XdrWriter out(again);
    encode_header(out, header);
    CHECK(again + in.rest() == send);

    const bool is_call = !calls.contains(header.xid);
    if (header.proc == RdmaProc::kMsg) CHECK(check_rpc_header(in.rest(), header.xid) == is_call);
    CHECK(header.credit == (is_call ? 128 : 64));
    if (!header.read_list.empty()) {
      shapes.insert("Read chunk");
      CHECK(ReadPlan().build(header, in.rest().size(), 2 << 20));
    }
    if (is_call) {
      calls[header.xid] = header;
      continue;
    }
    const TransportHeader call = calls.extract(header.xid).mapped();
    if (must(placed_length(call.write_segments, header.write_segments)) > 0)
      shapes.insert("Write chunk");
    if (must(placed_length(call.reply_chunk, header.reply_chunk)) > 0) shapes.insert("Long Reply");
  }
  CHECK(calls.empty());
  CHECK(shapes == std::set<std::string>{"Long Reply", "Read chunk", "Write chunk"});
}

}  // namespace
}  // namespace rdmarpc::test
