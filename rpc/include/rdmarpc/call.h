#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include <rdmarpc/error.h>
#include <rdmarpc/function.h>
#include <rdmarpc/xdr.h>

namespace rdmarpc {

namespace detail {
struct PendingCall;
class ClientCore;
struct RDMARPC_API ReleaseCall {
  void operator()(PendingCall* call) const;
};
using CallHandle = std::unique_ptr<PendingCall, ReleaseCall>;
}  // namespace detail

/// Names a call to Client::cancel(), at any time while its client lives. A plain value.
class CallId {
 public:
  CallId() = default;

 private:
  friend class Call;
  friend class detail::ClientCore;
  detail::PendingCall* call_ = nullptr;
  std::uint64_t serial_ = 0;
};

/// A call that is being put together. Get one from Client::prepare().
///
/// Threads: any, one at a time.
class RDMARPC_API Call {
 public:
  /// What results may take, apart from bulk data, unless max_results() says otherwise.
  static constexpr std::size_t kDefaultMaxResults = 512;

  Encoder& args();

  /// Memory for the next bulk result, which may be as large as that memory. It must stay valid,
  /// and be left alone, until the call completes.
  Call& expect_bulk_pieces(std::span<const MutableBytes> pieces);
  Call& expect_bulk(MutableBytes memory) { return expect_bulk_pieces({&memory, 1}); }
  /// The next bulk result has at most this size, and the library finds memory for it when the call
  /// is sent. Decoder::bulk_bytes() gives the result, which lasts as long as the Reply.
  Call& expect_bulk_up_to(std::size_t bytes);
  /// Promises that the results keep to max_results(), and that exactly so many bytes of them follow
  /// their only bulk item. On tcp://, a large item is then received straight into its memory.
  Call& bytes_after_bulk(std::size_t bytes);
  /// The largest XDR of the results, not counting the content of expected bulk items. On RDMA,
  /// larger results can fail with ERR_CHUNK.
  Call& max_results(std::size_t bytes);
  /// Counts from Client::call(), and covers waiting for a connection or a credit.
  Call& timeout(std::chrono::nanoseconds time);
  /// The call is safe to run twice, so it is sent again if its connection is lost. On RDMA it is
  /// not, if the server can have written a result over a bulk argument.
  Call& resendable(bool safe = true);
  /// The same for a call that only the server's reply cache makes safe. Of several addresses, which
  /// may be different servers, it is sent again only to its first. If that is down while another is
  /// up, the call fails with kDisconnected.
  Call& resendable_to_same_address();
  /// Sends the call only to this one of Client::addresses(). If that is down while another is up,
  /// the call fails.
  Call& via(std::size_t address);
  /// No reply is wanted. On tcp://, where none may come, the call ends with kTimedOut as soon as it
  /// is sent. On RDMA there is always a reply, and this changes nothing.
  Call& one_way();

  /// Memory for bulk data that lasts as long as this call and its Reply. It is not zeroed.
  MutableBytes allocate(std::size_t bytes);
  [[nodiscard]] CallId id() const;
  [[nodiscard]] std::uint32_t xid() const;

 private:
  friend class detail::ClientCore;
  explicit Call(detail::CallHandle call) : call_(std::move(call)) {}
  detail::CallHandle call_;
};

/// Reads a reply's results. It borrows from the Reply.
///
/// Threads: any, one at a time.
class RDMARPC_API Decoder : public XdrReader {
 public:
  /// Reads an opaque for which the call gave memory with expect_bulk(), and returns its size.
  /// The bytes are in that memory afterwards: if they came inline, this copies them there.
  std::size_t bulk();
  /// The same for memory that was given in one piece: returns the part of it that was filled.
  /// Once the call's memories have all been used, it returns items from inside the reply.
  Bytes bulk_bytes();

 private:
  friend class Reply;
  explicit Decoder(detail::PendingCall& call);
  detail::PendingCall* call_;
  std::size_t next_sink_ = 0;
};

/// The results of a call that succeeded. It may outlive its client.
///
/// Threads: any, one at a time.
class RDMARPC_API Reply {
 public:
  /// Starts at the first result each time.
  [[nodiscard]] Decoder results() const& { return Decoder(*call_); }
  [[nodiscard]] Decoder results() const&& = delete;
  /// Which of Client::addresses() has answered.
  [[nodiscard]] std::size_t address() const;
  /// Why a Decoder of these results has failed.
  [[nodiscard]] Error decoding_error() const;
  /// Memory that lasts as long as this, for what is decoded. It is not zeroed.
  MutableBytes allocate(std::size_t bytes);
  /// Runs `action` when this is dropped, before that memory is.
  void on_release(UniqueFunction<void()> action);

 private:
  friend class detail::ClientCore;
  explicit Reply(detail::CallHandle call) : call_(std::move(call)) {}
  detail::CallHandle call_;
};

}  // namespace rdmarpc
