#include "proto/iwarp/mpa.h"

#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

using namespace proto;

Data crc_field(const Data& data) {
  Crc32c crc;
  crc.add(Bytes(data).first(data.size() / 3));
  crc.add(Bytes(data).subspan(data.size() / 3));
  Data field(4);
  crc.store(field);
  return field;
}

Data rfc_send() { return hex("002a 4143 00000000 00000000 00000001 00000000") + Data(24); }

TEST_CASE("The CRC is CRC32c, with its low byte first") {
  CHECK(crc_field(text("123456789")) == hex("83 92 06 e3"));
  CHECK(crc_field(Data(32)) == hex("aa 36 91 8a"));
  CHECK(crc_field(rfc_send()) == hex("b7 24 3e c3"));
  CHECK(crc_field(hex("000e c140 00000001 0000000000000000")) == hex("eb d3 4c 5f"));
  CHECK(fpdu(rfc_send().part(2)) == rfc_send() + hex("b7 24 3e c3"));
}

TEST_CASE("Markers give the bytes of RFC 5044's figures 5 and 6") {
  MarkerWriter first;
  CHECK(Data(first.mark(rfc_send() + Data(4), true)) == Data(4) + rfc_send() + hex("52 23 99 83"));

  MarkerWriter second;
  second.mark(Data(0x1ec - 4), false);
  const Data head = hex("002a 4143 00000000 00000000 00000002 00000000");
  CHECK(Data(second.mark(head + Data(28), true)) ==
        head + hex("00000014") + Data(24) + hex("84 92 58 98"));
}

TEST_CASE("Linux's MPA frames decode, and encode to the same bytes") {
  const Data request = mpa_request("10 02 000c 0080 0000 f6ab0e18 01010303");
  REQUIRE(must(mpa_frame_size(MpaFrameType::kRequest, request)) == request.size());
  const MpaFrame frame = decode_mpa_frame(request);
  CHECK((!frame.crc && !frame.markers && frame.revision == 2));
  CHECK((must(frame.enhanced).ird == 128 && must(frame.enhanced).ord == 0));
  CHECK(Data(frame.private_data) == hex("f6ab0e18 01010303"));
  CHECK(Data(encode_mpa_frame(MpaFrameType::kRequest, frame)) == request);
}

}  // namespace
}  // namespace rdmarpc::test
