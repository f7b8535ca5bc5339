#include <fmt/format.h>
#include <rdmarpc/nfs_exports.h>

#include <algorithm>

#include "proto/text.h"

namespace rdmarpc::nfs {
namespace {

constexpr std::size_t kMaxNameBytes = 255;
constexpr std::string_view kWildcards = "*?[]";

bool is_made_of(std::string_view name, std::string_view symbols) {
  return !name.empty() && name.size() <= kMaxNameBytes && std::ranges::all_of(name, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           symbols.find(c) != std::string_view::npos;
  });
}

/// A mistyped address must not pass for a name that never matches.
bool is_meant_as_address(std::string_view text) {
  const bool has_digit = text.find_first_of("0123456789") != std::string_view::npos;
  return text.find_first_of(":/") != std::string_view::npos ||
         (has_digit && text.find_first_not_of("0123456789.*?[]-") == std::string_view::npos);
}

}  // namespace

Result<HostPattern> HostPattern::parse(const std::string& text) {
  HostPattern pattern;
  pattern.text_ = text;
  if (text.find_first_of(kWildcards) != std::string::npos) pattern.kind_ = Kind::kWildcard;
  if (text.starts_with('@')) pattern.kind_ = Kind::kNetgroup;
  if (text == "*") pattern.kind_ = Kind::kAnyone;
  const bool valid = pattern.kind_ == Kind::kNetgroup
                         ? is_made_of(text.substr(1), ".-_")
                         : is_made_of(text, ".-_*?[]!") && !is_meant_as_address(text);
  if (valid) return pattern;
  return Error{ErrorKind::kInvalid,
               fmt::format("{} is not an address, a range, a host's name, a wildcard such as "
                           "*.example.com, an @netgroup or *",
                           in_quotes(text))};
}

Result<> ExportRules::add_client(const std::string& text) {
  if (!text.starts_with('@') && is_meant_as_address(text)) {
    Result<Network> range = Network::parse(text);
    if (!range) return range.error();
    clients.push_back(*std::move(range));
  } else {
    Result<HostPattern> pattern = HostPattern::parse(text);
    if (!pattern) return pattern.error();
    hosts.push_back(*std::move(pattern));
  }
  return {};
}

std::vector<std::string> ExportRules::client_texts() const {
  std::vector<std::string> texts;
  texts.reserve(clients.size() + hosts.size());
  for (const Network& range : clients) texts.push_back(range.text());
  for (const HostPattern& pattern : hosts) texts.push_back(pattern.text());
  return texts;
}

}  // namespace rdmarpc::nfs
