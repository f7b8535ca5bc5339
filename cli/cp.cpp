#include "cli/files/copy.h"

namespace rdmarpc::cli {
namespace {

bool is_url(std::string_view text) {
  const std::size_t colon = text.find("://");
  return colon != std::string_view::npos && text.find('/') > colon;
}

}  // namespace

void cp(const CpOptions& options) {
  const bool uploads = is_url(options.destination());
  const auto is_misplaced = [&](const std::string& from) { return is_url(from) == uploads; };
  if (std::ranges::any_of(options.sources(), is_misplaced) ||
      std::ranges::count(options.paths, "") > 0) {
    throw Failure(ExitCode::kUsage,
                  "one of FROM and TO must be a local path, and the other a URL "
                  "such as iwarp://HOST/absolute/path");
  }
  uploads ? upload(options) : download(options);
}

}  // namespace rdmarpc::cli
