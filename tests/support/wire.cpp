#include "tests/support/wire.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "transport/url.h"

namespace rdmarpc::test {

using transport::Descriptor;
using transport::RemoteAddress;

Data segment(RemoteAddress address, std::uint64_t length, std::uint64_t skip) {
  return words({address.key, length, (address.offset + skip) >> 32, address.offset + skip});
}

Data read_segment(std::uint32_t position, const Data& target) {
  return words({1, position}) + target;
}

Data chunk(const std::vector<Data>& segments) {
  Data data = words({1, segments.size()});
  for (const Data& each : segments) data = data + each;
  return data;
}

Data encode(const Header& header) {
  return words({header.xid, 1, header.credit, header.proc}) + header.reads + words({0}) +
         header.writes + words({0}) + header.reply;
}

Data rpc_call(std::uint32_t xid, const Procedure& called) {
  return words({xid, 0, 2, called.program, called.version, called.number, 0, 0, 0, 0});
}

Data rpc_reply(std::uint32_t xid, std::uint32_t accept_stat) {
  return words({xid, 1, 0, 0, 0, accept_stat});
}

std::uint32_t slow_crc32c(Bytes bytes) {
  std::uint32_t crc = 0xffffffff;
  for (const std::byte byte : bytes) {
    crc ^= std::to_integer<std::uint32_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 == 1 ? 0x82f63b78 : 0);
  }
  return ~crc;
}

Data fpdu(const Data& ulpdu) {
  Data framed = words({ulpdu.size()}).part(2) + ulpdu;
  framed.resize((framed.size() + 3) / 4 * 4);
  Data crc = words({slow_crc32c(framed)});
  std::ranges::reverse(crc);
  return framed + crc;
}

Data tagged(std::uint32_t opcode, RemoteAddress to, const Data& payload, bool last) {
  return words({(last ? 0xc140 : 0x8140) + opcode, to.key, to.offset >> 32, to.offset}).part(2) +
         payload;
}

Data untagged(std::uint32_t opcode, std::uint32_t queue, std::uint32_t msn, const Data& payload,
              std::uint32_t offset, bool last, std::uint32_t stag) {
  return words({(last ? 0x4140 : 0x0140) + opcode, stag, queue, msn, offset}).part(2) + payload;
}

Data read_request(std::uint32_t msn, std::uint32_t size, RemoteAddress source) {
  return untagged(1, 1, msn,
                  words({0x77, 0, 0x1000, size, source.key, source.offset >> 32, source.offset}));
}

Data mpa_request(std::string_view rest) { return text("MPA ID Req Frame") + hex(rest); }
Data mpa_reply(std::string_view rest) { return text("MPA ID Rep Frame") + hex(rest); }

void RawSocket::connect(const std::string& url) {
  const transport::Url parsed = must(transport::parse_url(url));
  const transport::SocketAddress address =
      must(transport::resolve(parsed.host, parsed.port)).front();
  socket_ = Descriptor(socket(AF_INET, SOCK_STREAM, 0));
  REQUIRE(::connect(socket_.get(), address.get(), address.size()) == 0);
}

std::string RawSocket::listen() {
  transport::SocketAddress address = world_.any_address();
  socklen_t size = address.size();
  listener_ = Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  REQUIRE(bind(listener_.get(), address.get(), size) == 0);
  REQUIRE(::listen(listener_.get(), 8) == 0);
  REQUIRE(getsockname(listener_.get(), address.get(), &size) == 0);
  return world_.url(address);
}

void RawSocket::send(const Data& data) {
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  Bytes rest = data;
  world_.run_until([&] {
    const ssize_t sent =
        ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) take_front(rest, static_cast<std::size_t>(sent));
    return rest.empty() || (sent < 0 && errno != EAGAIN);
  });
}

void RawSocket::shut_down() { shutdown(socket_.get(), SHUT_WR); }

void RawSocket::reset() {
  const linger at_once{1, 0};
  REQUIRE(setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) == 0);
  socket_ = {};
}

void RawSocket::fill() {
  if (!socket_) socket_ = Descriptor(accept(listener_.get(), nullptr, nullptr));
  std::array<std::byte, 65536> piece{};
  while (socket_ && !ended_) {
    const ssize_t got = recv(socket_.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN) return;
    ended_ = got <= 0;
    if (got > 0) received_.insert(received_.end(), piece.begin(), piece.begin() + got);
  }
}

Data RawSocket::receive(std::size_t size) {
  world_.run_until([&] {
    fill();
    return ended_ || received_.size() >= size;
  });
  Data front = received_.part(0, size);
  received_.erase(received_.begin(), received_.begin() + std::ssize(front));
  return front;
}

Data RawSocket::receive_fpdu() {
  const Data length = receive(2);
  const std::size_t size = word_at(Data(2) + length, 0);
  const Data whole = length + receive((size + 5) / 4 * 4 + 2);
  const Data expected = fpdu(whole.part(2, size));
  const bool has_crc = word_at(whole, whole.size() / 4 - 1) != 0;
  const std::size_t checked = whole.size() - (has_crc ? 0 : 4);
  REQUIRE(whole.part(0, checked) == expected.part(0, checked));
  return whole.part(2, size);
}

Data RawSocket::receive_waiting() {
  world_.settle();
  fill();
  return std::exchange(received_, {});
}

Data RawSocket::receive_to_end() {
  world_.run_until([&] {
    fill();
    return ended_;
  });
  return std::exchange(received_, {});
}

}  // namespace rdmarpc::test
