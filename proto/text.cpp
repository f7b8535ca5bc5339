#include "proto/text.h"

#include <fmt/format.h>

#include <boost/locale/utf.hpp>

namespace rdmarpc {
namespace {

/// Escapes `bytes` one character at a time, and copies the characters in `kept` as they are.
std::string escape(std::string_view bytes, std::string_view kept) {
  namespace utf = boost::locale::utf;
  std::string text;
  while (!bytes.empty()) {
    const char* end = bytes.data();
    const utf::code_point code = utf::utf_traits<char>::decode(end, bytes.data() + bytes.size());
    const bool is_utf8 = code != utf::illegal && code != utf::incomplete;
    const std::string_view character =
        bytes.substr(0, is_utf8 ? static_cast<std::size_t>(end - bytes.data()) : 1);
    if (!is_utf8) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(character.front()));
    } else if (kept.find(character) != std::string_view::npos) {
      text += character;
    } else {
      // fmt knows which of Unicode's characters can be printed.
      const std::string quoted = fmt::format("{:?}", character);
      text.append(quoted, 1, quoted.size() - 2);
    }
    bytes.remove_prefix(character.size());
  }
  return text;
}

}  // namespace

std::string in_quotes(std::string_view bytes) { return '"' + escape(bytes, "") + '"'; }

std::string printable(std::string_view bytes) { return escape(bytes, "\"\\"); }

}  // namespace rdmarpc
