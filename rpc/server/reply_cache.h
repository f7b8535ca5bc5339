#pragma once

#include <deque>
#include <map>

#include <rdmarpc/request.h>

#include "rpc/channel/server_call.h"

namespace rdmarpc::detail {

/// Answers a call that is sent again with the reply of its original. It keeps RPC replies, without
/// transport framing, so that the answer goes into the new call's chunks. For the loop's thread.
class ReplyCache : public std::enable_shared_from_this<ReplyCache> {
 public:
  struct Bounds {
    std::uint64_t bytes = 0;
    transport::Duration age{};
  };
  /// What an entry takes beside its reply.
  static constexpr std::size_t kEntryBytes = 384;
  using Resume = UniqueFunction<void(channel::ServerCall&, Request)>;

  /// `resume` gets back a call that waited for an original that never ran.
  ReplyCache(transport::Loop& loop, Resume resume);

  void set_bounds(Bounds bounds) {
    bounds_ = bounds;
    make_room();
  }

  /// True if the call has been answered, or waits for its original. If not, it is an original.
  bool intercept(channel::ServerCall& call, Request& request);
  /// After this, any thread may destroy it.
  void close();

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::uint64_t hits() const { return hits_; }

 private:
  /// Within one address. The port is left out, since it changes with the connection.
  struct Key {
    std::uint32_t xid = 0;
    std::array<std::uint32_t, 3> procedure{};
    std::uint64_t credentials = 0;  ///< A hash, as is the next.
    std::uint64_t arguments = 0;
    std::size_t argument_bytes = 0;
    auto operator<=>(const Key&) const = default;  // NOLINT(*-use-nullptr): a false finding.
  };
  struct Stored;
  struct Waiting {
    channel::ServerCall* call;
    Request request;
  };
  struct Entry {
    std::shared_ptr<const Stored> reply;  ///< Null while the original runs.
    std::vector<Waiting> waiting;
    transport::TimePoint answered;
  };
  using Entries = std::map<Key, Entry>;
  struct Host {
    Entries entries;
    std::deque<Entries::iterator> answered;  ///< The oldest first.
    std::uint64_t bytes = 0;
  };
  using Hosts = std::map<transport::SocketAddress::Host, Host>;

  static Key key_of(const channel::ServerCall& call);
  static void replay(const std::shared_ptr<const Stored>& stored, channel::ServerCall& call,
                     Request request);
  void on_answered(Hosts::iterator host, Entries::iterator entry, channel::ServerCall& call);
  void forget_oldest(Host& host);
  void make_room();
  void expire();

  transport::Loop& loop_;
  Bounds bounds_;
  Resume resume_;
  Hosts hosts_;
  transport::SocketAddress::Host next_victim_{};
  std::uint64_t bytes_ = 0;
  std::uint64_t hits_ = 0;
  bool closed_ = false;
  transport::Timer expiry_;
};

}  // namespace rdmarpc::detail
