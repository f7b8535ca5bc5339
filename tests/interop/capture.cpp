#include "tests/interop/capture.h"

#include <pcap/pcap.h>

#include <array>
#include <map>
#include <memory>
#include <stdexcept>

#include "proto/bytes.h"
#include "proto/iwarp/ddp.h"
#include "proto/iwarp/mpa.h"

namespace rdmarpc::test {
namespace {

using namespace proto;
using Data = std::vector<std::byte>;

/// One direction of a TCP connection.
class Flow {
 public:
  void add(std::uint32_t sequence, Bytes payload, std::vector<Data>& sends) {
    const std::uint32_t repeated = next_.value_or(sequence) - sequence;
    if (repeated > INT32_MAX) throw std::runtime_error("the capture lacks a TCP segment");
    take_front(payload, repeated);
    next_ = sequence + repeated + to_u32(payload.size());
    bytes_.insert(bytes_.end(), payload.begin(), payload.end());
    while (const std::size_t used = framed_ ? take_fpdu(sends) : take_frame()) {
      bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<std::ptrdiff_t>(used));
    }
  }

 private:
  std::size_t take_frame() {
    Result<std::size_t> size = mpa_frame_size(MpaFrameType::kRequest, bytes_);
    if (!size) size = mpa_frame_size(MpaFrameType::kReply, bytes_);
    if (!size) throw std::runtime_error(size.error().message);
    framed_ = *size <= bytes_.size();
    return framed_ ? *size : 0;
  }

  std::size_t take_fpdu(std::vector<Data>& sends) {
    if (bytes_.size() < kFpduLengthBytes) return 0;
    const std::size_t length = load_be<std::uint16_t>(bytes_, 0);
    const std::size_t size = kFpduLengthBytes + length + fpdu_pad(length) + kFpduCrcBytes;
    if (bytes_.size() < size) return 0;
    const Bytes ulpdu = Bytes(bytes_).subspan(kFpduLengthBytes, length);
    const DdpHeader header = decode_ddp_header(ulpdu);
    Data again(header.size());
    encode_ddp_header(again, header);
    if (!std::ranges::equal(again, ulpdu.first(again.size()))) {
      throw std::runtime_error("a DDP header does not encode to the same bytes");
    }
    if (!header.tagged && header.queue == kSendQueue) {
      send_.insert(send_.end(), ulpdu.begin() + kUntaggedHeaderBytes, ulpdu.end());
      if (header.last) sends.push_back(std::exchange(send_, {}));
    }
    return size;
  }

  std::optional<std::uint32_t> next_;
  bool framed_ = false;
  Data bytes_;
  Data send_;
};

}  // namespace

std::vector<Data> read_sends(const std::string& path) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, void (*)(pcap_t*)> file(
      pcap_open_offline(path.c_str(), error.data()), pcap_close);
  if (!file) throw std::runtime_error(error.data());
  std::vector<Data> sends;
  std::map<std::uint32_t, Flow> flows;  // By both ports.
  pcap_pkthdr* record = nullptr;
  const u_char* raw = nullptr;
  while (pcap_next_ex(file.get(), &record, &raw) == 1) {
    const Bytes frame = std::as_bytes(std::span(raw, record->caplen));
    const Bytes ip = frame.subspan(14);
    if (load_be<std::uint16_t>(frame, 12) != 0x0800 || ip[9] != std::byte{6}) continue;
    const Bytes tcp = ip.first(load_be<std::uint16_t>(ip, 2))
                          .subspan(std::size_t{4} * (load_be<std::uint8_t>(ip, 0) & 15));
    const Bytes payload = tcp.subspan(std::size_t{4} * (load_be<std::uint8_t>(tcp, 12) >> 4));
    if (payload.empty()) continue;
    flows[load_be<std::uint32_t>(tcp, 0)].add(load_be<std::uint32_t>(tcp, 4), payload, sends);
  }
  return sends;
}

}  // namespace rdmarpc::test
