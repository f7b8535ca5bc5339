#include "transport/url.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "proto/bytes.h"
#include "proto/text.h"

namespace rdmarpc::transport {
namespace {

struct SwitchKey {
  std::string_view name;
  std::optional<bool> Tuning::* field;
};

struct NumberKey {
  std::string_view name;
  std::optional<std::uint32_t> Tuning::* field;
  std::uint32_t low;
  std::uint32_t high;
};

constexpr std::array kSwitchKeys{
    SwitchKey{"crc", &Tuning::crc}, SwitchKey{"invalidate", &Tuning::invalidate},
    SwitchKey{"relaxed", &Tuning::relaxed}, SwitchKey{"spread", &Tuning::spread},
    SwitchKey{"throttle", &Tuning::throttle}};

// rdma_cm carries a depth in one byte, in which 255 means "choose for me".
constexpr std::array kNumberKeys{
    NumberKey{"ack_timeout", &Tuning::ack_timeout, 1, 31},
    NumberKey{"credits", &Tuning::credits, 1, kMaxCredits},
    NumberKey{"inline", &Tuning::inline_bytes, kMinInlineBytes, kMaxInlineBytes},
    NumberKey{"ird", &Tuning::ird, 0, kMaxReadDepth},
    NumberKey{"max_reply", &Tuning::max_reply, 0, 1U << 30},
    NumberKey{"mpa", &Tuning::mpa, 1, 2},
    NumberKey{"ord", &Tuning::ord, 0, kMaxReadDepth},
    NumberKey{"segment", &Tuning::segment_bytes, 1, 1U << 30},
    NumberKey{"tclass", &Tuning::traffic_class, 0, UINT8_MAX}};

Error invalid(std::string message) { return {ErrorKind::kInvalid, std::move(message)}; }

/// Removes and returns the text before `separator`, or all of it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

Result<std::uint32_t> parse_number(std::string_view name, std::string_view text, std::uint32_t low,
                                   std::uint32_t high) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end() && value >= low && value <= high) return value;
  return invalid(fmt::format("{} must be a whole number from {} to {}, not {}", name, low, high,
                             in_quotes(text)));
}

template <typename T>
Result<> set_once(std::optional<T>& field, std::string_view name, T value) {
  if (field) return invalid(fmt::format("{} is given twice", name));
  field = value;
  return {};
}

Result<> parse_source(std::string_view text, Tuning& tuning) {
  const bool has_brackets = text.starts_with('[') && text.ends_with(']');
  const std::optional<SocketAddress> address =
      parse_address(std::string(has_brackets ? text.substr(1, text.size() - 2) : text));
  if (address) return set_once(tuning.source, "source", *address);
  return invalid(fmt::format("source must be an IP address with no port, not {}", in_quotes(text)));
}

Result<> parse_setting(std::string_view name, std::string_view value, Tuning& tuning) {
  if (name == "source") return parse_source(value, tuning);
  std::string known;
  for (const SwitchKey& key : kSwitchKeys) {
    known += fmt::format(" {}", key.name);
    if (key.name != name) continue;
    if (value == "on" || value == "off") return set_once(tuning.*key.field, name, value == "on");
    return invalid(fmt::format("{} must be on or off, not {}", name, in_quotes(value)));
  }
  for (const NumberKey& key : kNumberKeys) {
    known += fmt::format(" {}", key.name);
    if (key.name != name) continue;
    const auto number = parse_number(name, value, key.low, key.high);
    if (!number) return number.error();
    return set_once(tuning.*key.field, name, *number);
  }
  return invalid(
      fmt::format("there is no setting {}; the settings are:{} source", in_quotes(name), known));
}

/// `usual` is the port for an address that has none.
Result<> parse_authority(std::string_view text, std::optional<std::uint16_t> usual, Url& url) {
  std::size_t host_end = std::min(text.find(':'), text.size());
  if (text.starts_with('[')) {
    host_end = text.find(']');
    if (host_end == std::string_view::npos) return invalid("the IPv6 address lacks its ']'");
    url.host = text.substr(1, host_end++ - 1);
  } else if (std::ranges::count(text, ':') > 1) {
    return invalid("an IPv6 address needs brackets, as in [::1]");
  } else {
    url.host = text.substr(0, host_end);
  }
  if (url.host.empty()) return invalid("it has no host");
  if (std::ranges::any_of(url.host, [](char c) { return c <= ' ' || c > '~'; })) {
    return invalid("the host has a space, a control character or a letter outside ASCII");
  }
  text.remove_prefix(host_end);
  if (text.empty()) {
    if (!usual) return invalid(fmt::format("{}:// needs a port", url.scheme->name));
    url.port = *usual;
    return {};
  }
  if (!text.starts_with(':')) return invalid("only a port may follow the address");
  const auto port = parse_number("the port", text.substr(1), 0, UINT16_MAX);
  if (!port) return port.error();
  url.port = static_cast<std::uint16_t>(*port);
  return {};
}

/// From the last to the first, which is how ports are handed on.
Result<> parse_authorities(std::string_view text, const Scheme& scheme, std::vector<Url>& urls) {
  for (std::optional<std::uint16_t> port = scheme.default_port;; port = urls.front().port) {
    if (urls.size() == kMaxAddresses)
      return invalid(fmt::format("it lists more than {} addresses", kMaxAddresses));
    const std::size_t comma = text.rfind(',');
    const bool is_first = comma == std::string_view::npos;
    Url& url = *urls.insert(urls.begin(), {.scheme = &scheme});
    Result<> parsed = parse_authority(is_first ? text : text.substr(comma + 1), port, url);
    if (!parsed || is_first) return parsed;
    text = text.substr(0, comma);
  }
}

/// As in "iwarp://, rdma:// or tcp://".
std::string list_of_schemes() {
  std::string list;
  for (const Scheme& scheme : schemes()) {
    if (!list.empty()) list += &scheme == &schemes().back() ? " or " : ", ";
    list += fmt::format("{}://", scheme.name);
  }
  return list;
}

Result<> parse_into(std::string_view text, std::vector<Url>& urls) {
  const Scheme* const scheme = scheme_of(text);
  if (scheme == nullptr) return invalid("it must start with " + list_of_schemes());
  text.remove_prefix(text.find("://") + 3);

  std::string_view path = take_until(text, '?');
  if (Result<> parsed = parse_authorities(take_until(path, '/'), *scheme, urls); !parsed)
    return parsed;
  if (!path.empty()) return invalid("a server's address takes no path");
  Tuning tuning;
  while (!text.empty()) {
    std::string_view value = take_until(text, '&');
    const std::string_view key = take_until(value, '=');
    if (Result<> parsed = parse_setting(key, value, tuning); !parsed) return parsed;
  }
  if (!is_inline_size(tuning.inline_bytes.value_or(kMinInlineBytes))) {
    return invalid("inline must be a multiple of 1024");
  }
  for (Url& url : urls) url.tuning = tuning;
  return {};
}

Error bad_url(std::string_view text, std::string_view why) {
  return invalid(fmt::format("bad URL {}: {}", in_quotes(text), why));
}

}  // namespace

const Scheme* scheme_of(std::string_view text) {
  const std::size_t end = text.find("://");
  return end != std::string_view::npos ? find_scheme(text.substr(0, end)) : nullptr;
}

Result<std::vector<Url>> parse_url_list(std::string_view text) {
  std::vector<Url> urls;
  const Result<> parsed = parse_into(text, urls);
  if (!parsed) return bad_url(text, parsed.error().message);
  return urls;
}

Result<Url> parse_url(std::string_view text) {
  const Result<std::vector<Url>> urls = parse_url_list(text);
  if (!urls) return urls.error();
  if (urls->size() > 1) return bad_url(text, "it lists several addresses, and this takes only one");
  return urls->front();
}

Result<Url> parse_listener_url(std::string_view text) {
  Result<Url> url = parse_url(text);
  if (url &&
      (url->tuning.ird || url->tuning.segment_bytes || url->tuning.mpa || url->tuning.max_reply)) {
    return invalid("ird, segment, mpa and max_reply are a client's settings; a listener has ord");
  }
  if (url && url->tuning.spread) return invalid("spread is a client's setting");
  if (url && url->tuning.source) {
    return invalid("source is a client's setting; a listener's address is its URL's host");
  }
  return url;
}

bool is_inline_size(std::uint64_t bytes) {
  return bytes >= kMinInlineBytes && bytes <= kMaxInlineBytes && bytes % kKiB == 0;
}

}  // namespace rdmarpc::transport
