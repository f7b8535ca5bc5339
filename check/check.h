// Checks an RPC-over-RDMA server against the RFCs. This is all that a program needs of check/.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rdmarpc/procedure.h>

namespace rdmarpc::check {

enum class Verdict : std::uint8_t {
  kPass,
  kSkipped,     ///< It could not be tried, or the server declined as the RFC lets it.
  kBrokenMust,  ///< The server broke a requirement, or moved wrong bytes.
  kWeakness,    ///< It broke none, but stalled, or refused or dropped a sound call.
};

struct Citation {
  int rfc = 0;
  std::string_view section;
};

struct Outcome {
  std::string_view name;
  Verdict verdict = Verdict::kPass;
  Citation citation;
  std::string_view sent;
  std::string seen;  ///< Safe to print.

  [[nodiscard]] bool failed() const { return verdict >= Verdict::kBrokenMust; }
};

/// An empty directory of an NFSv3 server. The checks leave files and links in it.
struct Directory {
  std::vector<std::byte> handle;
  AuthSys credentials;
};

struct Plan {
  std::string url;  ///< Without a path.
  /// Procedure 0 of the programs to try. The checks use the first that the server has.
  std::vector<Procedure> candidates{};
  std::optional<Directory> directory{};
  bool faults = false;              ///< Whether malformed messages may be sent.
  std::vector<std::string> only{};  ///< The checks to run, or none for all.
  std::chrono::nanoseconds timeout{};
  /// Called several times a second. What it throws ends the run.
  std::function<void()> poll = [] {};
};

struct Summary {
  Procedure null_procedure;
  std::string connection;  ///< What was negotiated, in words.
  bool still_answers = true;
};

std::vector<std::string> names();

/// Gives `report` each outcome as soon as it is known. Throws Exception if the URL is bad, or if
/// the server does not answer a first call.
Summary run(const Plan& plan, const std::function<void(const Outcome&)>& report);

}  // namespace rdmarpc::check
