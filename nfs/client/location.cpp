#include <fmt/format.h>
#include <rdmarpc/nfs.h>

#include <charconv>

#include "proto/text.h"

namespace rdmarpc::nfs {

Result<Location> Location::parse(std::string_view url) {
  const auto invalid = [&](std::string_view why) {
    return Error{ErrorKind::kInvalid, fmt::format("bad URL {}: {}", in_quotes(url), why)};
  };
  const std::size_t query = std::min(url.find('?'), url.size());
  const std::size_t scheme_end = url.find("://");
  const std::size_t start = scheme_end < query ? url.find('/', scheme_end + 3) : query;
  if (start >= query) return invalid("a file is scheme://HOST[:PORT]/absolute/path");

  // Every setting has a value, so this is rather part of a name.
  if (query + 1 < url.size() && url.find('=', query) == std::string_view::npos) {
    return invalid("after ? come settings, as name=value; in a path, write ? as %3F");
  }

  Location location{fmt::format("{}{}", url.substr(0, start), url.substr(query))};
  for (std::string_view rest = url.substr(start, query - start); !rest.empty();) {
    auto next = static_cast<std::uint8_t>(rest.front());
    const std::string_view digits = rest.substr(1, 2);
    const bool escaped = next == '%';
    if (escaped &&
        std::from_chars(digits.begin(), digits.end(), next, 16).ptr - digits.begin() != 2) {
      return invalid("in a path, write % as %25 and ? as %3F");
    }
    if (next == 0) return invalid("a path cannot hold a NUL");
    location.path += static_cast<char>(next);
    rest.remove_prefix(escaped ? 3 : 1);
  }
  return location;
}

std::string Location::encode(std::string_view path) {
  constexpr std::string_view kPlain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~/";
  std::string encoded;
  for (const char c : path) {
    encoded += kPlain.find(c) != std::string_view::npos
                   ? std::string(1, c)
                   : fmt::format("%{:02X}", static_cast<std::uint8_t>(c));
  }
  return encoded;
}

}  // namespace rdmarpc::nfs
