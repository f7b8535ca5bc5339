#pragma once

#include <rdmarpc/server.h>

namespace rdmarpc {

/// Sends spdlog's messages to the journal if standard error leads there, and else to standard
/// error.
void open_log();
void forward_log(LogLevel level, std::string_view message);
/// An error, as one whole line.
void log_from_signal(std::string_view line);

}  // namespace rdmarpc
