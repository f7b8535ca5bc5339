// An NFS client on a plain socket, written from the RFCs and sharing no code with any server. It
// sends records that were prepared beforehand, so that it costs far less than a server does.
#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstring>
#include <deque>
#include <functional>
#include <random>
#include <span>
#include <utility>

#include "tests/bench/tool.h"

namespace rdmarpc::bench {

inline std::string xdr_words(std::initializer_list<std::uint64_t> values) {
  std::string bytes;
  for (const std::uint64_t value : values) {
    const std::uint32_t word = htonl(value);
    bytes.append(reinterpret_cast<const char*>(&word), 4);
  }
  return bytes;
}

inline std::string xdr_opaque(const std::string& bytes) {
  return xdr_words({bytes.size()}) + bytes + std::string(-bytes.size() % 4, '\0');
}

inline std::uint32_t word_at(std::string_view bytes, std::size_t offset) {
  require(offset + 4 <= bytes.size(), "a reply is too short");
  std::uint32_t word = 0;
  std::memcpy(&word, &bytes[offset], 4);
  return ntohl(word);
}

/// A call, but for its record mark and XID.
inline std::string call_body(std::uint32_t program, std::uint32_t version, std::uint32_t procedure,
                             std::uint32_t user, const std::string& args) {
  return xdr_words({0, 2, program, version, procedure, 1, 20, 0, 0, user, user, 0, 0, 0}) + args;
}

class ReplayClient {
 public:
  /// Gets the index of a call, and the results that follow its status, which was 0.
  using Check = std::function<void(std::size_t, std::string_view)>;

  explicit ReplayClient(std::uint16_t port) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in server{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    require(connect(socket_, reinterpret_cast<const sockaddr*>(&server), sizeof server) == 0,
            "cannot connect");
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  ReplayClient(const ReplayClient&) = delete;
  ReplayClient& operator=(const ReplayClient&) = delete;
  ~ReplayClient() { close(socket_); }

  /// Sends `calls` in turn, again and again, until `most` have gone or the time is up. Returns the
  /// calls a second.
  double run(std::span<const std::string> calls, std::size_t depth, std::size_t most,
             double seconds, const Check& check) {
    const Clock::time_point start = Clock::now();
    const std::uint32_t first_xid = next_xid_;
    std::size_t sent = 0;
    std::size_t answered = 0;
    while (true) {
      if (seconds_since(start) >= seconds) most = sent;
      for (; sent < most && sent - answered < depth; ++sent) queue(calls[sent % calls.size()]);
      if (answered == most) return static_cast<double>(answered) / seconds_since(start);
      exchange();
      for (std::string_view reply; !(reply = next_record()).empty(); ++answered) {
        require(word_at(reply, 8) == 0 && word_at(reply, 20) == 0, "a call was rejected");
        require(word_at(reply, 24) == 0, "a call failed");
        if (!session_.empty()) free_slots_.push_back(word_at(reply, kSlotInReply));
        check((word_at(reply, 0) - first_xid) % calls.size(),
              reply.substr(session_.empty() ? 28 : kSlotInReply + 16));
      }
    }
  }

  /// Sends each once.
  void run_all(std::span<const std::string> calls, const Check& check) {
    run(calls, 64, calls.size(), 600, check);
  }

  /// From now on, each call is a COMPOUND that counts a SEQUENCE which it lacks. That is put in,
  /// and its results are left out.
  void use_session(const std::string& id) {
    session_ = xdr_words({53}) + id;
    for (std::uint32_t slot = kSlots; slot > 0; --slot) free_slots_.push_back(slot - 1);
  }

  static constexpr std::uint32_t kSlots = 64;

 private:
  static constexpr std::size_t kSequenceInCall = 56 + 12;
  static constexpr std::size_t kSlotInReply = 64;
  /// Smaller calls are copied side by side, which is cheaper than a piece for each.
  static constexpr std::size_t kCopiedBytes = 8192;
  static constexpr std::size_t kLongestReply = (1 << 20) + 4096;

  std::string next_sequence() {
    const std::uint32_t slot = free_slots_.back();
    free_slots_.pop_back();
    return session_ + xdr_words({++sequences_.at(slot), slot, kSlots - 1, 0});
  }

  void queue(std::string_view body) {
    const std::string sequence = session_.empty() ? "" : next_sequence();
    const std::array head{htonl(0x8000'0004 + sequence.size() + body.size()), htonl(next_xid_++)};
    if (unsent_.empty() || !unsent_.back().large.empty()) unsent_.emplace_back();
    Piece& piece = unsent_.back();
    piece.small.append(reinterpret_cast<const char*>(head.data()), sizeof head);
    if (!sequence.empty()) {
      piece.small.append(body.substr(0, kSequenceInCall)).append(sequence);
      body.remove_prefix(kSequenceInCall);
    }
    if (body.size() <= kCopiedBytes) piece.small += body;
    if (body.size() > kCopiedBytes) piece.large = body;
  }

  void send_what_fits() {
    while (!unsent_.empty()) {
      Piece& piece = unsent_.front();
      std::array parts{iovec{piece.small.data(), piece.small.size()},
                       iovec{const_cast<char*>(piece.large.data()), piece.large.size()}};
      msghdr message{};
      message.msg_iov = parts.data();
      message.msg_iovlen = parts.size();
      const ssize_t sent = sendmsg(socket_, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent < 0) return require(errno == EAGAIN, "cannot send");
      const std::size_t of_small = std::min<std::size_t>(sent, piece.small.size());
      piece.small.erase(0, of_small);
      piece.large.remove_prefix(sent - of_small);
      if (!piece.small.empty() || !piece.large.empty()) return;
      unsent_.pop_front();
    }
  }

  /// Sends, and waits until it can send more or has received something.
  void exchange() {
    send_what_fits();
    if (!unsent_.empty()) {
      pollfd both{socket_, POLLIN | POLLOUT, 0};
      require(poll(&both, 1, 60'000) == 1, "the server has stopped");
      if ((both.revents & POLLIN) == 0) return;
    }
    if (begin_ == end_ || inbox_.size() - begin_ < kLongestReply) {
      std::memmove(inbox_.data(), &inbox_[begin_], end_ - begin_);
      end_ -= std::exchange(begin_, 0);
    }
    const ssize_t got = recv(socket_, &inbox_[end_], std::min(inbox_.size() - end_, wanted()), 0);
    require(got > 0, "the server has closed the connection");
    end_ += got;
  }

  /// A large reply is read to its end and no further, so that no part of the next must be moved.
  [[nodiscard]] std::size_t wanted() const {
    constexpr std::size_t kUsual = 256 << 10;
    const std::string_view have(&inbox_[begin_], end_ - begin_);
    const std::size_t whole = have.size() < 4 ? 0 : 4 + (word_at(have, 0) & INT32_MAX);
    return whole > kUsual ? whole - have.size() : kUsual;
  }

  std::string_view next_record() {
    const std::string_view have(&inbox_[begin_], end_ - begin_);
    if (have.size() < 4) return {};
    const std::size_t size = word_at(have, 0) & INT32_MAX;
    require(word_at(have, 0) > INT32_MAX && size < kLongestReply, "a reply is not one record");
    if (have.size() < 4 + size) return {};
    begin_ += 4 + size;
    return have.substr(4, size);
  }

  struct Piece {
    std::string small;
    std::string_view large;
  };

  int socket_;
  std::uint32_t next_xid_ = std::random_device()();  ///< So that no reply comes from a cache.
  std::string session_;
  std::vector<std::uint32_t> free_slots_;
  std::array<std::uint32_t, kSlots> sequences_{};
  std::deque<Piece> unsent_;
  std::string inbox_ = std::string(4 * kLongestReply, '\0');
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace rdmarpc::bench
