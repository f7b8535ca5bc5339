#pragma once

#include <string>

#include "transport/verbs/handles.h"

namespace rdmarpc::verbs {

/// The drivers that need treatment of their own.
enum class Family : std::uint8_t { kOther, kBnxt, kCxgb4, kErdma, kIrdma, kRxe, kSiw };

/// What a device really does, which its flags do not always say.
struct Device {
  static Result<Device> query(ibv_context& verbs);
  [[nodiscard]] bool is(Family other) const { return family == other; }

  std::string name{};
  ibv_device_attr limits{};
  Family family = Family::kOther;
  bool is_iwarp = false;
  bool has_windows = false;  ///< Type 2.
  bool sends_invalidate = false;
};

}  // namespace rdmarpc::verbs
