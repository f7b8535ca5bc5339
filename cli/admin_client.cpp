#include "cli/admin_client.h"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "cli/command.h"
#include "config/admin_socket.h"
#include "config/paths.h"
#include "proto/text.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::cli {
namespace {

Failure cannot_ask(const std::string& path) {
  const int error = errno;
  if (error == EAGAIN) {
    return {
        ExitCode::kTimedOut,
        fmt::format("the daemon at {} does not answer: it is stopped, or one of its loops is stuck",
                    in_quotes(path))};
  }
  return {ExitCode::kRefused,
          fmt::format("cannot reach a daemon at {}: {}; {}", in_quotes(path),
                      transport::errno_text(error),
                      error == EACCES ? "be root, or join the daemon's group"
                                      : "start rdmarpcd, or give its --admin-socket")};
}

std::string find_admin_socket() {
  const std::string own = config::default_admin_socket();
  std::error_code absent;
  return std::filesystem::is_socket(own, absent) ? own : config::kSystemAdminSocket;
}

}  // namespace

nlohmann::ordered_json ask_daemon(std::string socket_path, const std::string& request,
                                  double timeout_s) {
  if (socket_path.empty()) socket_path = find_admin_socket();
  const sockaddr_un address = config::admin_address(socket_path);
  const transport::Descriptor daemon(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!daemon) throw cannot_ask(socket_path);
  const timeval patience{std::lround(std::ceil(timeout_s)), 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(daemon.get(), SOL_SOCKET, option, &patience, sizeof patience);
  const std::string line = request + '\n';
  if (connect(daemon.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      send(daemon.get(), line.data(), line.size(), MSG_NOSIGNAL) < 0) {
    throw cannot_ask(socket_path);
  }
  std::string text;
  std::array<char, 65536> piece{};
  while (const ssize_t size = recv(daemon.get(), piece.data(), piece.size(), 0)) {
    if (size < 0 && errno == EINTR) continue;  // This process was suspended.
    if (size < 0) throw cannot_ask(socket_path);
    text.append(piece.data(), static_cast<std::size_t>(size));
  }
  auto answer = nlohmann::ordered_json::parse(text, nullptr, false);
  if (!answer.is_object())
    throw Failure(ExitCode::kFailed,
                  fmt::format("the answer from {} is not rdmarpcd's", in_quotes(socket_path)));
  if (answer.contains("error")) throw Failure(ExitCode::kFailed, answer["error"]);
  return answer;
}

}  // namespace rdmarpc::cli
