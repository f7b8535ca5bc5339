#include "transport/loop/out_of_memory.h"

namespace rdmarpc::transport {

// NOLINTBEGIN(*-exception-escape): had_memory() catches all that these can throw.
Error out_of_memory() noexcept { return {ErrorKind::kNoResources, "out of memory"}; }

Error out_of_memory(std::size_t bytes) noexcept {
  Error error = out_of_memory();
  had_memory([&] { error.message += " for " + std::to_string(bytes) + " bytes"; });
  return error;
}

Error make_error(ErrorKind kind, std::initializer_list<std::string_view> message) noexcept {
  Error error{kind};
  const bool whole = had_memory([&] {
    for (const std::string_view part : message) error.message += part;
  });
  if (!whole) error.message = out_of_memory().message;
  return error;
}

Error copy_of(const Error& error) noexcept {
  return {error.kind, make_error(error.kind, {error.message}).message, error.may_have_run,
          error.rejection, error.code};
}
// NOLINTEND(*-exception-escape)

}  // namespace rdmarpc::transport
