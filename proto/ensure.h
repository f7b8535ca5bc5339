#pragma once

#include <source_location>

namespace rdmarpc {

[[noreturn]] void invariant_failed(std::source_location where);

/// An assertion that stays on in release builds. For our own invariants, never for a peer's bytes.
inline void ensure(bool condition, std::source_location where = std::source_location::current()) {
  if (!condition) [[unlikely]] {
    invariant_failed(where);
  }
}

}  // namespace rdmarpc
