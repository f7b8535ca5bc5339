#pragma once

#include <rdmarpc/procedure.h>

#include <optional>
#include <string_view>

namespace rdmarpc {

struct ProcedureName {
  std::string_view program;
  std::string_view procedure;
};

/// Of those that the daemon serves.
std::optional<ProcedureName> name_of(const Procedure& procedure);

}  // namespace rdmarpc
