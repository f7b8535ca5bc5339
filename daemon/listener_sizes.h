#pragma once

#include "config/config.h"
#include "transport/url.h"

namespace rdmarpc {

/// What a listener's connections get: its URL's settings, or else the configuration's.
struct ListenerSizes {
  ListenerSizes(const config::Config& config, const transport::Url& url)
      : credits(url.tuning.credits.value_or(config.credits)),
        inline_bytes(url.tuning.inline_bytes.value_or(config.inline_bytes)),
        pins_memory(url.scheme->needs_device) {}

  std::uint32_t credits;
  std::uint64_t inline_bytes;
  bool pins_memory;
};

inline std::vector<ListenerSizes> listener_sizes(const config::Config& config) {
  std::vector<ListenerSizes> all;
  all.reserve(config.listen.size());
  for (const std::string& url : config.listen) {
    all.emplace_back(config, transport::parse_url(url).value());
  }
  return all;
}

}  // namespace rdmarpc
