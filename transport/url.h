// scheme://HOST[:PORT][,HOST[:PORT]]...[?key=value&...]
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rdmarpc/error.h>

#include "proto/rpcrdma/private_data.h"
#include "transport/route.h"
#include "transport/schemes.h"

namespace rdmarpc::transport {

using proto::kMaxInlineBytes;
using proto::kMinInlineBytes;
inline constexpr std::uint32_t kMaxCredits = 4096;
inline constexpr std::size_t kMaxAddresses = 32;
inline constexpr std::uint32_t kMaxReadDepth = 254;

/// What a URL's query says. Each user of a value has its own default.
struct Tuning {
  std::optional<bool> crc{};
  std::optional<bool> invalidate{};
  std::optional<bool> throttle{};
  std::optional<std::uint32_t> mpa{};
  std::optional<std::uint32_t> ird{};
  std::optional<std::uint32_t> ord{};
  std::optional<std::uint32_t> inline_bytes{};
  std::optional<std::uint32_t> credits{};
  std::optional<std::uint32_t> segment_bytes{};
  std::optional<std::uint32_t> max_reply{};
  std::optional<bool> relaxed{};
  std::optional<bool> spread{};
  std::optional<std::uint32_t> traffic_class{};
  std::optional<std::uint32_t> ack_timeout{};
  std::optional<SocketAddress> source{};

  [[nodiscard]] Route route() const { return {source, traffic_class}; }
};

struct Url {
  const Scheme* scheme = nullptr;  ///< Never null once it is parsed.
  std::string host{};
  std::uint16_t port = 0;
  Tuning tuning{};
};

/// The scheme that `text` starts with, followed by "://"; or null.
const Scheme* scheme_of(std::string_view text);
/// Refuses a list of addresses.
Result<Url> parse_url(std::string_view text);
/// One Url for each address in the list. An address without a port has the next one's.
Result<std::vector<Url>> parse_url_list(std::string_view text);
/// Refuses a client's settings too.
Result<Url> parse_listener_url(std::string_view text);
bool is_inline_size(std::uint64_t bytes);

}  // namespace rdmarpc::transport
