#include "config/text_file.h"

#include <fmt/format.h>
#include <rdmarpc/error.h>

#include <fstream>

#include "proto/text.h"

namespace rdmarpc::config {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;

Exception unreadable(const std::string& path, std::string_view why) {
  return Exception({ErrorKind::kInvalid, fmt::format("cannot read {}: {}", in_quotes(path), why)});
}

}  // namespace

std::string text_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (char next = 0; text.size() <= kMaxFileBytes && file.get(next);) text.push_back(next);
  if (text.size() > kMaxFileBytes) throw unreadable(path, "it is over 16 MiB");
  if (!file.eof()) throw unreadable(path, std::system_category().message(errno));
  if (text.find('\0') != std::string::npos) {
    throw unreadable(path, "it has NUL bytes, as UTF-16 does; save it as UTF-8");
  }
  return text;
}

}  // namespace rdmarpc::config
