// A failed allocation may cost a connection, but never the loop or the process. So each event of a
// connection runs inside had_memory(), and the code that closes one works without memory.
#pragma once

#include <initializer_list>
#include <new>
#include <string_view>

#include <rdmarpc/error.h>

namespace rdmarpc::transport {

/// Runs `work`. False if a failed allocation cut it short.
template <typename Work>
bool had_memory(Work&& work) {
  try {
    std::forward<Work>(work)();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

/// Its message is short enough to need no allocation.
Error out_of_memory() noexcept;
Error out_of_memory(std::size_t bytes) noexcept;

/// These two give out_of_memory()'s message if there is no memory for the real one.
Error make_error(ErrorKind kind, std::initializer_list<std::string_view> message) noexcept;
Error copy_of(const Error& error) noexcept;

}  // namespace rdmarpc::transport
