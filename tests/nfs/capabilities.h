#pragma once

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <future>

#include "proto/ensure.h"

namespace rdmarpc::test {

/// How the server gets from a handle to its file. An ordinary user's always searches.
enum class Finding : std::uint8_t { kOpensHandles, kSearches };

/// Runs `open_exports` on a thread that lacks CAP_DAC_READ_SEARCH if the server is to search. An
/// export settles its way when it is first opened.
template <typename Function>
void open_for(Finding finding, Function open_exports) {
  if (finding == Finding::kOpensHandles) return open_exports();
  std::async(std::launch::async, [&] {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    ensure(syscall(SYS_capget, &header, sets.data()) == 0);
    sets[0].effective &= ~(1U << CAP_DAC_READ_SEARCH);
    sets[0].permitted &= ~(1U << CAP_DAC_READ_SEARCH);
    ensure(syscall(SYS_capset, &header, sets.data()) == 0);
    open_exports();
  }).get();
}

}  // namespace rdmarpc::test
