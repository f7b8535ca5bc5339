// Targets for what a user types: URLs, flags and the configuration file.
#include <fmt/format.h>
#include <rdmarpc/nfs.h>
#include <sys/mman.h>

#include <iostream>
#include <sstream>

#include "config/config.h"
#include "tests/fuzz/printable.h"
#include "tests/fuzz/targets.h"
#include "transport/loop/descriptor.h"
#include "transport/url.h"

namespace rdmarpc::fuzz {
namespace {

std::string as_text(Bytes input) {
  return {reinterpret_cast<const char*>(input.data()), input.size()};
}

void check_refusal(const Error& error) {
  ensure(error.kind == ErrorKind::kInvalid && !error.message.empty());
  ensure(is_printable(error.message));
}

/// Takes the place of standard output and standard error while it lives.
class CapturedOutput {
 public:
  CapturedOutput() = default;
  CapturedOutput(const CapturedOutput&) = delete;
  CapturedOutput& operator=(const CapturedOutput&) = delete;
  ~CapturedOutput() {
    std::cout.rdbuf(out_);
    std::cerr.rdbuf(error_);
  }

  std::stringstream text;

 private:
  std::streambuf* out_ = std::cout.rdbuf(text.rdbuf());
  std::streambuf* error_ = std::cerr.rdbuf(text.rdbuf());
};

/// What the daemon counts on without checking it again.
void check_accepted(const config::Config& config) {
  ensure(!config.listen.empty());
  for (const std::string& listener : config.listen)
    ensure(static_cast<bool>(transport::parse_listener_url(listener)));
  ensure(config.credits >= 1 && config.credits <= transport::kMaxCredits);
  ensure(config.read_depth >= 1 && config.read_depth <= transport::kMaxReadDepth);
  ensure(transport::is_inline_size(config.inline_bytes));
  ensure(config.threads <= config::kMostThreads);
  ensure(config.workers <= config::kMostWorkers);
  ensure(config.poll_time.count() >= 0 && config.poll_time <= config::kMaxPollTime);
  ensure(config.memory_bytes / std::max(config.threads, 1U) >= config::kLeastMemoryBytes);
  ensure(config.max_call_bytes > 0 && config.max_call_bytes < config.memory_bytes);
  ensure(std::ranges::count(config::kLogLevels, config.log_level) == 1);
  // The system would take only what comes before a NUL.
  ensure((config.state_dir + config.admin_socket).find('\0') == std::string::npos);
  for (const config::Export& share : config.exports) {
    ensure(share.path.starts_with('/') && !share.client_texts().empty());
    for (const std::string& client : share.client_texts()) ensure(is_printable(client));
  }
}

}  // namespace

void url(Bytes input) {
  const std::string text = as_text(input);
  const Result<transport::Url> parsed = transport::parse_url(text);
  const Result<transport::Url> listener = transport::parse_listener_url(text);
  if (!listener) check_refusal(listener.error());
  if (parsed) {
    ensure(!parsed->host.empty() && is_printable(text));
    ensure(text.starts_with(fmt::format("{}://", parsed->scheme->name)));
  } else {
    check_refusal(parsed.error());
    ensure(!listener);
  }

  const Result<nfs::Location> location = nfs::Location::parse(text);
  if (location) {
    ensure(location->path.starts_with('/') && location->path.find('\0') == std::string::npos);
  } else {
    check_refusal(location.error());
  }
  // The input as a path, which must come back as it is.
  const std::string encoded = nfs::Location::encode(text);
  const Result<nfs::Location> again = nfs::Location::parse("tcp://host:1/" + encoded + "?crc=on");
  ensure(is_printable(encoded) &&
         static_cast<bool>(again) == (text.find('\0') == std::string::npos));
  ensure(!again || (again->path == "/" + text && again->server == "tcp://host:1?crc=on"));
}

void configuration(Bytes input) {
  std::istringstream parts(as_text(input));
  std::string content;
  std::getline(parts, content, '\0');
  const transport::Descriptor file(memfd_create("configuration", MFD_CLOEXEC));
  ensure(write(file.get(), content.data(), content.size()) == std::ssize(content));
  std::vector<std::string> flags{"rdmarpcd"};
  if (!content.empty()) flags.push_back(fmt::format("--config=/proc/self/fd/{}", file.get()));
  for (std::string flag; std::getline(parts, flag, '\0');) {
    // No other file is ever opened. The paths of exports are only looked up.
    if (flag == "--import-exports") {
      flags.push_back(fmt::format("{}=/proc/self/fd/{}", flag, file.get()));
    } else if (flag.find("--config") == std::string::npos &&
               flag.find("--import") == std::string::npos) {
      flags.push_back(flag);
    }
  }
  std::vector<const char*> arguments(flags.size());
  std::ranges::transform(flags, arguments.begin(), &std::string::c_str);

  CapturedOutput output;
  try {
    const auto parsed = config::parse_flags(static_cast<int>(arguments.size()), arguments.data());
    if (const auto* const config = std::get_if<config::Config>(&parsed)) check_accepted(*config);
    ensure(std::holds_alternative<config::Config>(parsed) == output.text.str().empty());
  } catch (const Exception& refusal) {
    check_refusal(refusal.error());
  }
  for (std::string line; std::getline(output.text, line);) ensure(is_printable(line));
}

}  // namespace rdmarpc::fuzz
