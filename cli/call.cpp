#include "cli/call.h"

#include <fmt/format.h>
#include <unistd.h>

#include <boost/algorithm/hex.hpp>

#include "cli/files/description.h"
#include "cli/files/output_file.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

constexpr std::size_t kXdrWord = 4;
constexpr std::size_t kBytesOnALine = 8 * kXdrWord;

std::string from_hex(std::string digits) try {
  std::erase_if(digits, [](unsigned char c) { return std::isspace(c) != 0; });
  return boost::algorithm::unhex(digits);
} catch (const boost::algorithm::hex_decode_error&) {
  throw Failure(ExitCode::kUsage,
                fmt::format("{} is not pairs of hexadecimal digits", in_quotes(digits)));
}

void add_arguments(const CallOptions& options, Encoder& args) {
  const auto add = [&](Bytes bytes) {
    if (bytes.size() % kXdrWord != 0) {
      throw Failure(ExitCode::kUsage, "the arguments must be a multiple of 4 bytes, as all XDR is");
    }
    args.fixed(bytes);
  };
  const std::string given = from_hex(fmt::format("{}", fmt::join(options.hex, "")));
  add(std::as_bytes(std::span(given)));
  if (options.input.empty()) return;
  InputFile file(options.input);
  std::vector<std::byte> block(std::size_t{1} << 16);
  // The encoder fails beyond the largest call, which ends an endless file too.
  for (bool is_full = true; is_full && args.ok();) {
    const Bytes bytes = file.read(block);
    add(bytes);
    is_full = bytes.size() == block.size();
  }
}

std::string to_hex(Bytes bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

void print_words(Bytes bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += kXdrWord) {
    const std::size_t end = std::min(at + kXdrWord, bytes.size());
    const bool ends_line = end % kBytesOnALine == 0 || end == bytes.size();
    fmt::print("{}{}", to_hex(bytes.subspan(at, end - at)), ends_line ? '\n' : ' ');
  }
}

}  // namespace

void call_procedure(const CallOptions& options) {
  ClientOptions client_options{.privileged_port = options.auth_sys};
  if (options.auth_sys) client_options.auth_sys = AuthSys{.uid = geteuid(), .gid = getegid()};
  // First, since a call cannot be taken back.
  std::optional<OutputFile> output;
  if (!options.output.empty()) output.emplace(options.output);

  Client client = connect(options.target, client_options);
  Call call = client.prepare(options.procedure);
  add_arguments(options, call.args());
  call.max_results(options.max_reply);
  const Reply reply = client.call(std::move(call)).value();
  const Bytes results = reply.results().rest();
  if (output) {
    output->write(results);
    output->commit();
  } else if (options.json) {
    print_json({{"bytes", results.size()}, {"results", to_hex(results)}});
  } else {
    print_words(results);
  }
}

}  // namespace rdmarpc::cli
