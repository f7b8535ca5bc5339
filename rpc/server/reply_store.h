#pragma once

#include <deque>
#include <map>
#include <mutex>

#include <rdmarpc/request.h>

#include "rpc/channel/server_call.h"

namespace rdmarpc::detail {

class ReplyCache;

/// An RPC reply without transport framing, so that it can go into another call's chunks.
struct StoredReply {
  /// A bulk item's place in `bytes`: its length word is before it, and no pad after it.
  struct Item {
    std::size_t start = 0;
    std::size_t size = 0;
  };

  explicit StoredReply(const channel::ServerCall& call);

  std::vector<std::byte> bytes;
  std::vector<Item> items;
  bool silent;
  bool failed;
};

/// The calls that are running or have been answered, for one loop's ReplyCache or for those of all
/// loops. For any thread.
class ReplyStore {
 public:
  using Host = transport::SocketAddress::Host;
  using Reply = std::shared_ptr<const StoredReply>;

  /// What an entry takes beside its reply.
  static constexpr std::size_t kEntryBytes = 384;

  /// Within one address. The port is left out, since it changes with the connection.
  struct Key {
    std::uint32_t xid = 0;
    std::array<std::uint32_t, 3> procedure{};
    std::uint64_t credentials = 0;  ///< A hash, as is the next.
    std::uint64_t arguments = 0;
    std::size_t argument_bytes = 0;
    auto operator<=>(const Key&) const = default;  // NOLINT(*-use-nullptr): a false finding.
  };
  /// A call that was sent again while its original was running.
  struct Copy {
    std::shared_ptr<ReplyCache> cache;  ///< Of its loop, which alone may look at the call.
    channel::ServerCall* call = nullptr;
    Request request;
  };

 private:
  struct Entry {
    Reply reply;  ///< Null while the original runs.
    std::vector<Copy> copies;
    transport::TimePoint answered;
  };
  using Entries = std::map<Key, Entry>;
  struct Address {
    Entries entries;
    std::deque<Entries::iterator> answered;  ///< The oldest first.
    std::uint64_t bytes = 0;
  };
  using Addresses = std::map<Host, Address>;

 public:
  /// An original's entry, which stays until end().
  struct Place {
    Addresses::iterator address;
    Entries::iterator entry;
  };
  /// With neither, the call is a copy, and its request has been kept.
  struct Found {
    std::optional<Place> original;
    Reply reply;
  };

  void set_most_bytes(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t bytes();

  [[nodiscard]] bool has_xid(const Host& host, std::uint32_t xid);
  Found begin(const Key& key, ReplyCache& cache, channel::ServerCall& call, Request& request);
  /// Keeps `reply`, if there is one and it fits. Returns the copies that have waited for it.
  std::vector<Copy> end(Place original, const Reply& reply, transport::TimePoint now);
  /// Forgets the replies from `cutoff` or before. Returns whether any entry is left.
  bool expire(transport::TimePoint cutoff);
  /// For the thread of `cache`.
  void drop_copies_of(const ReplyCache& cache);

 private:
  void forget_oldest(Address& address);
  void make_room();

  std::mutex mutex_;
  std::uint64_t most_bytes_ = 0;
  Addresses addresses_;
  Host next_victim_{};
  std::uint64_t bytes_ = 0;
};

}  // namespace rdmarpc::detail
