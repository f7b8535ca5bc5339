// scheme://HOST[:PORT][?key=value&...]
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <rdmarpc/error.h>

namespace rdmarpc::proto {

enum class Scheme : std::uint8_t { kIwarp, kRdma, kTcp };

inline constexpr std::uint16_t kDefaultRdmaPort = 20049;
inline constexpr std::uint32_t kMaxCredits = 4096;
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
};

struct Url {
  Scheme scheme = Scheme::kIwarp;
  std::string host{};
  std::uint16_t port = kDefaultRdmaPort;
  Tuning tuning{};
};

/// The scheme that `text` starts with, followed by "://".
std::optional<Scheme> scheme_of(std::string_view text);
Result<Url> parse_url(std::string_view text);
/// Refuses a client's settings too.
Result<Url> parse_listener_url(std::string_view text);
bool is_inline_size(std::uint64_t bytes);
std::string_view scheme_name(Scheme scheme);

}  // namespace rdmarpc::proto
