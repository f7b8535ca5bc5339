// The transport header, private data and chunk plans.
#include "proto/rpcrdma/call_plan.h"
#include "proto/rpcrdma/private_data.h"
#include "proto/rpcrdma/read_plan.h"
#include "proto/rpcrdma/write_back.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

using namespace proto;

HeaderCheck decode(const Data& bytes, TransportHeader& header) {
  XdrReader in(bytes);
  return decode_header(in, header);
}

Data encoded(const TransportHeader& header) {
  Data bytes(header.encoded_size());
  XdrWriter out(bytes);
  encode_header(out, header);
  REQUIRE((out.ok() && out.written().size() == bytes.size()));
  return bytes;
}

TEST_CASE("Every combination of the three lists has the RFC's bytes and size") {
  const int lists = GENERATE(range(0, 8));
  const bool reads = (lists & 1) != 0;
  const bool writes = (lists & 2) != 0;
  const bool reply = (lists & 4) != 0;
  const Data bytes =
      hex("0a0b0c0d 00000001 00000020 00000000") +
      hex(reads ? "00000001 0000002c 11111111 00001000 fedcba98 76543210"
                  "00000001 0000002c 22222222 00000003 00000000 00000004 00000000"
                : "00000000") +
      hex(writes ? "00000001 00000002 33333333 00000010 00000001 00000000"
                   "44444444 00000020 00000002 00000000 00000001 00000000 00000000"
                 : "00000000") +
      hex(reply ? "00000001 00000001 55555555 00000400 80000000 00000008" : "00000000");

  TransportHeader header;
  const Data send = bytes + text("the RPC message.");
  XdrReader in(send);
  REQUIRE(decode_header(in, header) == HeaderCheck::kOk);
  CHECK(Data(in.rest()) == text("the RPC message."));
  CHECK(header.xid == 0x0a0b0c0d);
  CHECK(header.credit == 32);
  REQUIRE(header.read_list.size() == (reads ? 2 : 0));
  REQUIRE(header.write_chunk_count() == (writes ? 2 : 0));
  REQUIRE(header.has_reply_chunk == reply);
  if (reads) CHECK(header.read_list[0].target == Segment{0x11111111, 4096, 0xfedcba9876543210});
  if (writes) CHECK((header.write_chunk(0).size() == 2 && header.write_chunk(1).empty()));
  if (reply) CHECK(header.reply_chunk[0] == Segment{0x55555555, 1024, 0x8000000000000008});
  CHECK(encoded(header) == bytes);

  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK(decode(bytes.part(0, size), header) ==
          (size < 16 ? HeaderCheck::kTooShort : HeaderCheck::kMalformed));
  }
}

TEST_CASE("Transport errors are 20 and 28 bytes") {
  TransportHeader header;
  REQUIRE(decode(words({9, 1, 5, 4, 2}), header) == HeaderCheck::kOk);
  CHECK(header.err == RdmaErrcode::kChunk);
  CHECK(encoded(header) == words({9, 1, 5, 4, 2}));
  REQUIRE(decode(words({9, 1, 5, 4, 1, 2, 3}), header) == HeaderCheck::kOk);
  CHECK((header.vers_low == 2 && header.vers_high == 3));
  CHECK(encoded(header) == words({9, 1, 5, 4, 1, 2, 3}));
}

TEST_CASE("Counts are bounded before anything is allocated") {
  TransportHeader header;
  CHECK(decode(encode({.writes = words({1, 0xffffffff})}), header) == HeaderCheck::kMalformed);
  CHECK(decode(encode({.reply = words({2})}), header) == HeaderCheck::kMalformed);
  std::vector<Data> segments(kMaxSegments, segment({1, 0}, 1));
  CHECK(decode(encode({.reply = chunk(segments)}), header) == HeaderCheck::kOk);
  CHECK(decode(encode({.reads = read_segment(4, segments[0]), .reply = chunk(segments)}), header) ==
        HeaderCheck::kMalformed);
}

TEST_CASE("Private data is found at any offset, and is 1,024 bytes if absent") {
  const Data linux_client = hex("f6ab0e18 01 01 03 03");
  const PrivateData expected{true, 4096, 4096};
  CHECK(Data(encode_private_data(expected)) == linux_client);
  CHECK(decode_private_data(linux_client + Data(48)) == expected);
  CHECK(decode_private_data(hex("0080 00") + linux_client) == expected);
  CHECK(decode_private_data(hex("f6ab0e18 01 fe 00 ff")) == PrivateData{false, 1024, 262144});
  for (const Data& other : {Data(), linux_client.part(0, 7), hex("f6ab0e18 02 01 03 03")}) {
    CHECK(decode_private_data(other) == PrivateData{false, 1024, 1024});
  }
}

TEST_CASE("A threshold is the sender's send size or the receiver's receive size") {
  CHECK(agree({true, 8192, 2048}, {false, 16384, 4096}) == PrivateData{false, 4096, 2048});
}

TEST_CASE("Write-back gives exact lengths and leaves the pad segment unused") {
  for (const auto& [size, lengths] : std::vector<std::pair<int, std::array<std::uint32_t, 3>>>{
           {5001, {4096, 905, 0}}, {10, {10, 0, 0}}, {0, {0, 0, 0}}}) {
    const std::vector<Segment> offered{{1, 4096, 0}, {2, 905, 0}, {3, 4, 0}};
    std::vector<Segment> filled = offered;
    REQUIRE(fill_chunk(filled, size));
    CHECK(std::array{filled[0].length, filled[1].length, filled[2].length} == lengths);
    CHECK(must(placed_length(offered, filled)) == static_cast<std::uint64_t>(size));
  }
  std::vector<Segment> small{{1, 8, 0}};
  CHECK_FALSE(fill_chunk(small, 9));
}

TEST_CASE("A Read list's lengths are summed in 64 bits, and its chunks may not overlap") {
  const auto plans = [](const Data& reads) {
    TransportHeader header;
    REQUIRE(decode(encode({.reads = reads}), header) == HeaderCheck::kOk);
    return ReadPlan().build(header, 48, 1 << 20);
  };
  const Data eight = segment({1, 0}, 8);
  CHECK(plans(read_segment(44, eight) + read_segment(56, eight)));
  CHECK_FALSE(plans(read_segment(44, segment({1, 0}, 0xffffffff)) + read_segment(44, eight)));
  CHECK_FALSE(plans(read_segment(44, eight) + read_segment(48, eight)));
  CHECK_FALSE(plans(read_segment(42, eight)));
  CHECK_FALSE(plans(read_segment(52, eight)));
  CHECK_FALSE(plans(read_segment(0xfffffffc, eight)));
  CHECK(plans(read_segment(44, segment({1, 0}, (1 << 20) - 48))));
  CHECK_FALSE(plans(read_segment(44, segment({1, 0}, (1 << 20) - 47))));
}

TEST_CASE("Segments grow until their list fits the header") {
  const Data data(1 << 20);
  const std::array pieces{Bytes(data)};
  const CallPlan plan = plan_call({.call_bytes = 44 + data.size(),
                                   .reduced_call_bytes = 44,
                                   .argument_pieces = pieces,
                                   .reply_bytes = 32,
                                   .reduced_reply_bytes = 32},
                                  {4096, 4096, 4096});
  CHECK(plan.form == CallForm::kReadChunks);
  CHECK(plan.segment_bytes == 8192);
}

}  // namespace
}  // namespace rdmarpc::test
