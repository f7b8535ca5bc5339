// Prints the transport headers in a capture as tshark prints its rpcordma fields.
#include <fmt/format.h>

#include "proto/rpcrdma/transport_header.h"
#include "tests/interop/capture.h"

int main(int argc, char** argv) try {
  using namespace rdmarpc;
  if (argc != 2) throw std::runtime_error("usage: capture_fields FILE");
  for (const std::vector<std::byte>& send : test::read_sends(argv[1])) {
    XdrReader in(send);
    proto::TransportHeader header;
    if (decode_header(in, header) != proto::HeaderCheck::kOk)
      throw std::runtime_error("bad header");
    std::vector<std::uint32_t> positions;
    std::vector<std::uint32_t> handles;
    std::vector<std::uint32_t> lengths;
    std::vector<std::uint64_t> offsets;
    const auto add = [&](const proto::Segment& segment) {
      handles.push_back(segment.handle);
      lengths.push_back(segment.length);
      offsets.push_back(segment.offset);
    };
    for (const proto::ReadSegment& segment : header.read_list) {
      positions.push_back(segment.position);
      add(segment.target);
    }
    std::ranges::for_each(header.write_segments, add);
    std::ranges::for_each(header.reply_chunk, add);
    const bool error = header.proc == proto::RdmaProc::kError;
    const std::string counts =
        error ? "\t\t"
              : fmt::format("{}\t{}\t{:d}", header.read_list.size(), header.write_chunk_count(),
                            header.has_reply_chunk);
    fmt::print("{:#010x}\t{}\t{}\t{}\t{}\t{}\t{:#010x}\t{}\t{:#018x}\t{}\n", header.xid,
               header.vers, header.credit, static_cast<unsigned>(header.proc), counts,
               fmt::join(positions, ","), fmt::join(handles, ","), fmt::join(lengths, ","),
               fmt::join(offsets, ","),
               error ? std::to_string(static_cast<unsigned>(header.err)) : "");
  }
  return 0;
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
