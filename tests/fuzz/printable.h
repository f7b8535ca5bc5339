#pragma once

#include <clocale>
#include <cwchar>
#include <cwctype>
#include <string_view>

#include "proto/ensure.h"

namespace rdmarpc::fuzz {

/// Whether `text` is UTF-8 without control characters. The judge is the C library, and not the
/// code that escapes our messages.
inline bool is_printable(std::string_view text) {
  static auto* const kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  ensure(kUtf8 != nullptr);
  auto* const before = uselocale(kUtf8);
  for (std::mbstate_t state{}; !text.empty();) {
    wchar_t character = 0;
    // NOLINTNEXTLINE(*-mt-unsafe): it has its own state.
    const std::size_t size = std::mbrtowc(&character, text.data(), text.size(), &state);
    if (size > text.size() || std::iswcntrl(character) != 0) break;
    text.remove_prefix(size);
  }
  uselocale(before);
  return text.empty();
}

}  // namespace rdmarpc::fuzz
