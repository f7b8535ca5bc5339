// Messages written word by word from the RFCs, and a plain socket to send them on.
#pragma once

#include "daemon/test_program/test_file.h"
#include "tests/support/world.h"

namespace rdmarpc::test {

Data segment(transport::RemoteAddress address, std::uint64_t length, std::uint64_t skip = 0);
Data read_segment(std::uint32_t position, const Data& target);
/// A Write chunk, or a Reply chunk that is present.
Data chunk(const std::vector<Data>& segments);

struct Header {
  std::uint32_t xid = 1;
  std::uint32_t credit = 128;
  std::uint32_t proc = 0;
  Data reads{};
  Data writes{};
  Data reply = words({0});
};
Data encode(const Header& header);

/// With AUTH_NONE: 40 bytes.
Data rpc_call(std::uint32_t xid, const Procedure& called);
/// Accepted: 24 bytes.
Data rpc_reply(std::uint32_t xid, std::uint32_t accept_stat = 0);

std::uint32_t slow_crc32c(Bytes bytes);
Data fpdu(const Data& ulpdu);
Data tagged(std::uint32_t opcode, transport::RemoteAddress to, const Data& payload,
            bool last = true);
Data untagged(std::uint32_t opcode, std::uint32_t queue, std::uint32_t msn, const Data& payload,
              std::uint32_t offset = 0, bool last = true, std::uint32_t stag = 0);
Data read_request(std::uint32_t msn, std::uint32_t size, transport::RemoteAddress source);
/// `rest` is in hex, from the flags on.
Data mpa_request(std::string_view rest);
Data mpa_reply(std::string_view rest);

/// Drives the world's loop whenever it would block.
class RawSocket {
 public:
  explicit RawSocket(World& world) : world_(world) {}

  void connect(const std::string& url);
  /// Returns the URL. The connection is accepted on first use.
  std::string listen();
  void send(const Data& data);
  void shut_down();
  void reset();
  Data receive(std::size_t size);
  /// Checks the pad and, unless it is 0, the CRC. Returns the ULPDU.
  Data receive_fpdu();
  /// Whatever has come once the world has settled.
  Data receive_waiting();
  /// Whatever comes until the peer closes.
  Data receive_to_end();

 private:
  void fill();

  World& world_;
  transport::Descriptor listener_;
  transport::Descriptor socket_;
  Data received_;
  bool ended_ = false;
};

}  // namespace rdmarpc::test
