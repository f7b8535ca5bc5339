// The client's side of RPC on TCP. There are no grants: the window is the client's own.
#include <set>

#include <fmt/core.h>
#include "proto/rpc_message.h"
#include "rpc/channel/client_channel.h"
#include "rpc/channel/tcp/reverse_records.h"

namespace rdmarpc::channel {
namespace {

/// Where the bulk result starts in a reply of `bytes`, and its size. TCP does not say. But what
/// follows the item is known, so its length word has a value that fits its own place. If a second
/// word does too, nothing is known.
std::optional<std::pair<std::size_t, std::size_t>> find_bulk(Bytes head, std::size_t bytes,
                                                             std::size_t bytes_after) {
  std::optional<std::pair<std::size_t, std::size_t>> found;
  for (std::size_t start = proto::kReplyHeaderBytes + 4; start <= head.size(); start += 4) {
    const std::size_t size = load_be<std::uint32_t>(head, start - 4);
    if (start + xdr_padded(size) + bytes_after != bytes) continue;
    if (found) return std::nullopt;
    found = {start, size};
  }
  return found;
}

class TcpRequester final : public ClientChannel, RecordStream::Owner {
 public:
  TcpRequester(transport::Context& context, const transport::SocketAddress& address,
               const Settings& settings, Events& events)
      : pool_(*context.pool),
        scheme_(*settings.scheme),
        credits_(settings.credits),
        max_reply_bytes_(settings.max_message_bytes),
        events_(events),
        unanswered_(settings.credits),
        reverse_(pool_, stream_, settings.reverse_credits),
        stream_(context,
                {.peer = address,
                 .privileged_port = settings.privileged_port,
                 .peer_timeout = settings.queue_pair.peer_timeout,
                 .route = settings.queue_pair.route},
                settings.max_message_bytes, *this) {
    stream_.start();
  }

  void close(Error why) override { stream_.close(std::move(why)); }
  ReverseWire* reverse_wire() override { return &reverse_; }
  [[nodiscard]] bool can_send(std::uint32_t /*xid*/) const override {
    return connected_ && unanswered_.size() + abandoned_.size() < credits_ && !stream_.closed();
  }
  [[nodiscard]] std::uint32_t window() const override { return credits_; }
  [[nodiscard]] bool has_grants() const override { return false; }
  [[nodiscard]] std::uint32_t abandoned() const override { return to_u32(abandoned_.size()); }

  Result<> send(ClientCall& call) override {
    call.ticket = 0;
    unanswered_.insert(call);
    unsent_.push_back(call);
    stream_.want_to_send();
    return {};
  }

  void abandon(ClientCall& call) override {
    if (stream_.closed()) return;  // Closing releases it.
    if (call.ticket > 0 && !call.one_way && &call != diverted_) abandoned_.insert(call.xid);
    release(call);
  }

 private:
  void on_connected() override {
    connected_ = true;
    events_.on_connected({.scheme = std::string(scheme_.name), .peer = stream_.peer().to_string()});
  }

  void on_drained() override {
    reverse_.on_drained();
    while (!one_way_.empty()) {
      one_way_.front().failure = {ErrorKind::kTimedOut, "a one-way call was sent", true};
      release(one_way_.front());
    }
    while (!unsent_.empty() && !stream_.batch().full()) {
      ClientCall& call = transport::pop_front(unsent_);
      stream_.append(call.message);
      call.ticket = stream_.batch().appended();
      if (call.one_way) one_way_.push_back(call);
    }
  }

  void on_record(transport::Buffer& storage, Bytes record) override {
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(record);
    if (!prefix) return close({ErrorKind::kProtocol, "the server sent a truncated RPC message"});
    if (prefix->type == proto::MessageType::kCall) return reverse_.on_record(prefix->xid, record);
    if (ClientCall* const call = find_answered(prefix->xid)) {
      if (call == std::exchange(diverted_, nullptr)) {
        call->sinks.front().placed = diverted_bytes_;
        call->sinks.front().followed_by = call->bytes_after_bulk;
      }
      call->reply = keep_record(pool_, storage, record, call->reply_storage);
      release(*call);
    }
    events_.on_reply();
  }

  [[nodiscard]] bool diverts() const override { return true; }

  std::optional<RecordReader::Diversion> divert(Bytes head, std::size_t bytes) override {
    // With so few other results, the head holds the item's start, whatever the verifier.
    constexpr std::size_t kMostOtherResults = 512;
    ClientCall* const call = unanswered_.find(load_be<std::uint32_t>(head, 0));
    if (call == nullptr || !call->bytes_after_bulk || call->sinks.size() != 1 ||
        std::max(call->max_result_bytes, *call->bytes_after_bulk) > kMostOtherResults ||
        static_cast<proto::MessageType>(load_be<std::uint32_t>(head, 4)) !=
            proto::MessageType::kReply) {
      return std::nullopt;
    }
    const ResultSink& sink = call->sinks.front();
    const auto item = find_bulk(head, bytes, *call->bytes_after_bulk);
    if (!item || sink.is_ours || sink.piece_count != 1 || item->second > sink.capacity) return {};
    if (call->results_overlap_arguments()) return {};
    diverted_ = call;
    diverted_bytes_ = item->second;
    return RecordReader::Diversion{item->first, call->pieces(sink).front().first(item->second)};
  }

  bool on_oversized(Bytes head, std::uint64_t bytes) override {
    const std::optional<proto::MessagePrefix> prefix = proto::peek_prefix(head);
    if (!prefix || prefix->type != proto::MessageType::kReply) return false;
    if (ClientCall* const call = find_answered(prefix->xid)) {
      call->failure = {ErrorKind::kProtocol,
                       fmt::format("the reply has {} bytes, and the client's max_reply_bytes is {}",
                                   bytes, max_reply_bytes_),
                       true};
      release(*call);
    }
    events_.on_reply();
    return true;
  }

  /// Null for a late reply, or one to no call at all.
  ClientCall* find_answered(std::uint32_t xid) {
    ClientCall* const call = unanswered_.find(xid);
    if (call == nullptr) abandoned_.erase(xid);
    return call;
  }

  void release(ClientCall& call) {
    if (&call == diverted_) {
      diverted_ = nullptr;
      stream_.give_up_diversion();
    }
    // A record that has begun must be finished, and not from the caller's memory.
    if (call.ticket > stream_.batch().written()) stream_.batch().detach();
    call.transport::ListHook<UnsentTag>::unlink();
    unanswered_.erase(call);
    events_.on_released(call);
  }

  void on_end() override { close(transport::peer_closed()); }
  void on_closed(const Error& why) override { events_.on_closed(why); }

  transport::BufferPool& pool_;
  const transport::Scheme& scheme_;
  std::uint32_t credits_;
  std::uint32_t max_reply_bytes_;
  Events& events_;
  bool connected_ = false;
  XidTable<ClientCall> unanswered_;
  ClientCall* diverted_ = nullptr;  ///< Its bulk result is arriving in its own memory.
  std::size_t diverted_bytes_ = 0;
  std::set<std::uint32_t> abandoned_;  ///< Their XIDs. The server may still count them.
  transport::List<ClientCall, UnsentTag> unsent_;
  transport::List<ClientCall, UnsentTag> one_way_;  ///< Those in the current batch.
  ReverseRecords reverse_;
  RecordStream stream_;
};

}  // namespace

std::unique_ptr<ClientChannel> connect_tcp(transport::Context& context,
                                           const transport::SocketAddress& address,
                                           const Settings& settings,
                                           ClientChannel::Events& events) {
  return std::make_unique<TcpRequester>(context, address, settings, events);
}

}  // namespace rdmarpc::channel
