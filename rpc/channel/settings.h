#pragma once

#include <rdmarpc/procedure.h>

#include "transport/provider.h"
#include "transport/url.h"

namespace rdmarpc::channel {

/// What a client calls to learn its grant. Program 0 is reserved (RFC 5531, 8.3), so every server
/// answers PROG_UNAVAIL at once, and no handler sees it.
inline constexpr Procedure kGrantRequest{};

/// A server posts this many Receives beyond its credits. Linux's client can give up a call, and use
/// its credit again, while the server still has it; and a Send that finds no Receive is fatal.
inline constexpr std::uint32_t kSpareReceives = 8;

/// One end's wishes for a connection.
struct Settings {
  const transport::Scheme* scheme = nullptr;
  std::uint32_t credits = 0;
  bool has_own_credits = false;         ///< From its URL.
  std::uint32_t max_message_bytes = 0;  ///< The largest message that this end takes in.
  std::uint32_t segment_bytes = 0;
  bool remote_invalidation = true;
  bool throttle = true;
  bool privileged_port = false;
  transport::QueuePairOptions queue_pair{};
  std::uint32_t reverse_credits = 0;

  /// The reverse direction has Receives and send slots of its own.
  void add_reverse_credits(std::uint32_t count) {
    reverse_credits += count;
    queue_pair.receives += count;
    queue_pair.send_slots += count;
  }
};

/// These lay the URL's query over the other arguments and the defaults.
Settings client_settings(const transport::Url& url, std::uint32_t credits,
                         std::uint32_t max_message_bytes, std::uint32_t segment_bytes);
Settings server_settings(const transport::Url& url, std::uint32_t credits,
                         std::uint32_t max_message_bytes, std::uint32_t inline_bytes,
                         std::uint32_t read_depth);

}  // namespace rdmarpc::channel
